//go:build linux

package login

import (
	"context"
	"fmt"
	"os"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

// Nodes are the login nodes, from which a batch system must take jobs.
var Nodes = []string{"login1", "login2"}

// node is an SSH server in namespaces of its own.
type node struct {
	name        string
	eth0, ib0   string
	sshdOptions string
}

var nodes = []node{
	{"gate", "10.200.0.10", "10.201.0.10", "-o AllowTcpForwarding=local"},
	{"login1", "10.200.0.11", "10.201.0.11", "-p 22 -p " + twoFactorPort},
	{"login2", "10.200.0.12", "10.201.0.12", ""},
}

func startNodes(ctx context.Context, box *sandbox.Sandbox) error {
	hosts, err := os.ReadFile("/etc/hosts")
	if err != nil {
		return err
	}
	for _, n := range nodes {
		hosts = fmt.Appendf(hosts, "%s %s\n%s %[2]s-ib0\n", n.eth0, n.name, n.ib0)
	}
	if err := sandbox.WriteFiles(map[string]string{"/etc/hosts": string(hosts)}); err != nil {
		return err
	}
	// Without addrgenmode, a link gives itself an IPv6 address.
	if err := sandbox.IP(ctx, "link add ib0 type bridge", "link set ib0 addrgenmode none", "link set ib0 up"); err != nil {
		return err
	}
	for _, n := range nodes {
		if err := n.connect(ctx); err != nil {
			return err
		}
		if err := box.StartScript(n.name, n.script()); err != nil {
			return err
		}
	}
	for _, n := range nodes {
		if err := sandbox.Await(ctx, n.name, n.listening); err != nil {
			return err
		}
	}
	return nil
}

// connect makes the node's network namespace, and the sandbox's ends of its links.
func (n node) connect(ctx context.Context) error {
	commands := []string{"netns add " + n.name}
	for _, link := range []struct{ name, bridge string }{{"eth0", sandbox.NodeLink}, {"ib0", "ib0"}} {
		port := n.name + "-" + link.name
		commands = append(commands,
			fmt.Sprintf("link add %s type veth peer name %s netns %s", port, link.name, n.name),
			fmt.Sprintf("link set %s addrgenmode none", port),
			fmt.Sprintf("link set %s master %s up", port, link.bridge),
		)
	}
	// The compute node has no address on ib0 to send from.
	return sandbox.IP(ctx, append(commands, fmt.Sprintf("route add %s via %s", n.ib0, n.eth0))...)
}

// script boots the node. Its first process is tini, which reaps what users leave running.
func (n node) script() string {
	return fmt.Sprintf(`ip -netns %[1]s -batch - <<END
link set lo up
address add %[2]s/24 dev eth0
address add %[3]s/24 dev ib0
link set eth0 up
link set ib0 up
END
exec ip netns exec %[1]s unshare --uts --pid --fork --mount-proc --propagation slave \
	sh -ec 'hostname %[1]s; exec tini -- /usr/sbin/sshd -D -e -f %[4]s %[5]s'`,
		n.name, n.eth0, n.ib0, serverConfigPath, n.sshdOptions)
}

func (n node) listening(ctx context.Context) error {
	// A packet sent before the link is up would be repeated only after a second.
	if err := sandbox.Do(ctx, "grep", "-q", "Server listening", sandbox.LogDir+"/"+n.name+".log"); err != nil {
		return err
	}
	return sandbox.Accepts("tcp", n.eth0+":22")(ctx)
}
