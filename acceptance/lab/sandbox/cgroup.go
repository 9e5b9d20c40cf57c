//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// cgroup is a run's own group in one hierarchy.
type cgroup struct {
	// Controllers is empty for the unified hierarchy.
	Controllers string
	Mount       string
	// Dir is the group as the host sees it. Inside the sandbox it is Mount.
	Dir string
}

type cgroupSet []cgroup

// planCgroups places a group below the caller's in each hierarchy, so that the caller's limits hold.
func planCgroups(name string) (cgroupSet, error) {
	if exists(filepath.Join(cgroupRoot, "cgroup.controllers")) {
		// With cgroup v2 alone, a group that has processes, as the caller's does, cannot pass controllers on.
		return cgroupSet{{Mount: cgroupRoot, Dir: filepath.Join(cgroupRoot, name)}}, nil
	}
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var cgroups cgroupSet
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		controllers, current := fields[1], fields[2]
		mount := filepath.Join(cgroupRoot, strings.TrimPrefix(controllers, "name="))
		if controllers == "" {
			mount = filepath.Join(cgroupRoot, "unified")
		}
		if exists(mount) {
			cgroups = append(cgroups, cgroup{controllers, mount, filepath.Join(mount, current, name)})
		}
	}
	return cgroups, nil
}

func (cgroups cgroupSet) create() error {
	for _, group := range cgroups {
		if err := group.makeDir(group.Dir); err != nil {
			return err
		}
	}
	return nil
}

func (group cgroup) has(controller string) bool {
	return slices.Contains(strings.Split(group.Controllers, ","), controller)
}

func (group cgroup) makeDir(dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil || !group.has("cpuset") {
		return err
	}
	// A new cpuset is empty, and takes no process until it is filled.
	for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
		inherited, err := os.ReadFile(filepath.Join(filepath.Dir(dir), name))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name), inherited, 0); err != nil {
			return err
		}
	}
	return nil
}

func (cgroups cgroupSet) join() error {
	for _, group := range cgroups {
		if err := moveProcess(os.Getpid(), group.Dir); err != nil {
			return err
		}
	}
	return nil
}

// enterLeaf moves init and the supervisor out of the sandbox's top group, as cgroup v2 demands of a parent.
func (cgroups cgroupSet) enterLeaf() error {
	for _, group := range cgroups {
		leaf := filepath.Join(group.Mount, "supervisor")
		if err := group.makeDir(leaf); err != nil {
			return err
		}
		if err := errors.Join(moveProcess(1, leaf), moveProcess(os.Getpid(), leaf)); err != nil {
			return err
		}
		if group.has("cpu") {
			// As much as a whole node's jobs get, or busy ones would starve the daemons and the command.
			if err := os.WriteFile(filepath.Join(leaf, "cpu.shares"), []byte(strconv.Itoa(1024*NodeCores)), 0); err != nil {
				return err
			}
		}
	}
	return nil
}

func moveProcess(pid int, dir string) error {
	return os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0)
}

// mount shows each hierarchy from the root of the cgroup namespace.
func (cgroups cgroupSet) mount() error {
	if err := mountNew("tmpfs", cgroupRoot, "mode=755"); err != nil {
		return err
	}
	for _, group := range cgroups {
		kind := "cgroup"
		if group.Controllers == "" {
			kind = "cgroup2"
		}
		if err := mountNew(kind, group.Mount, group.Controllers); err != nil {
			return err
		}
	}
	return nil
}

func (cgroups cgroupSet) remove() error {
	var failures []error
	for _, group := range cgroups {
		err := removeCgroupTree(group.Dir)
		// A group stays busy for a moment after its last process has ended.
		for deadline := time.Now().Add(5 * time.Second); errors.Is(err, unix.EBUSY) && time.Now().Before(deadline); {
			time.Sleep(pollInterval)
			err = removeCgroupTree(group.Dir)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func removeCgroupTree(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			if err := removeCgroupTree(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	if err := unix.Rmdir(dir); err != nil {
		return fmt.Errorf("removing the cgroup %s: %w", dir, err)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
