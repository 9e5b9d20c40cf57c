//go:build linux

package yarn

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

var addresses = map[string]string{
	"master1": "10.200.0.11",
	"master2": "10.200.0.12",
	"node1":   "10.200.0.21",
	"node2":   "10.200.0.22",
}

// addHosts gives each host a name, a network namespace on the sandbox's bridge, and a folder.
func addHosts(ctx context.Context, hosts []string) error {
	names, err := os.ReadFile("/etc/hosts")
	if err != nil {
		return err
	}
	for _, host := range hosts {
		names = fmt.Appendf(names, "%s %s\n", addresses[host], host)
		if err := connect(ctx, host); err != nil {
			return err
		}
		if err := sandbox.Do(ctx, "install", "-d", "-m", "1777", filepath.Join(dataDir, host)); err != nil {
			return err
		}
	}
	if err := sandbox.Do(ctx, "install", "-d", "-m", "1777", sharedDir); err != nil {
		return err
	}
	return sandbox.WriteFiles(map[string]string{"/etc/hosts": string(names)})
}

func connect(ctx context.Context, host string) error {
	return sandbox.Do(ctx, "sh", "-ec", fmt.Sprintf(`ip netns add %[1]s
ip link add %[1]s type veth peer name eth0 netns %[1]s
ip link set %[1]s addrgenmode none
ip link set %[1]s master %[3]s up
ip -netns %[1]s -batch - <<END
link set lo up
link set eth0 addrgenmode none
address add %[2]s/24 dev eth0
link set eth0 up
END`, host, addresses[host], sandbox.NodeLink))
}

// onHost is a line of shell that becomes command, which must hold no single quote.
func onHost(host, user, command string) string {
	return fmt.Sprintf("exec nsenter --net=/run/netns/%[1]s unshare --uts sh -ec "+
		"'hostname %[1]s; exec setpriv --reuid %[2]s --regid %[2]s --init-groups %[3]s'", host, user, command)
}
