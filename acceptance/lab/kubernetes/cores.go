//go:build linux

package kubernetes

import (
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

// fakeCores gives the node sandbox.NodeCores, for which the kubelet has no setting.
// It counts a NUMA node's cpuN folders, and also puts each N in the pods' cpuset,
// where only real cores are allowed. So those are listed again, as cpu01, cpu001 and so on.
func fakeCores() error {
	cores, err := usableCores()
	if err != nil {
		return err
	}
	dir := runPath("numa")
	files := map[string]string{}
	for i := range sandbox.NodeCores {
		core := strconv.Itoa(cores[i%len(cores)])
		topology := fmt.Sprintf("%s/node0/cpu%s%s/topology/", dir, strings.Repeat("0", i/len(cores)), core)
		files[topology+"core_id"] = strconv.Itoa(i)
		files[topology+"physical_package_id"] = "0"
	}
	if err := sandbox.WriteFiles(files); err != nil {
		return err
	}
	return sandbox.MountReadOnly(dir, "/sys/devices/system/node")
}

func usableCores() ([]int, error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return nil, err
	}
	var cores []int
	for core := 0; len(cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores, nil
}
