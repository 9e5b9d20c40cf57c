//go:build linux

package sandbox

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// The sandbox as a machine.
const (
	NodeName    = "lab"
	NodeAddress = "10.200.0.1"
	// NodeLink holds NodeAddress. It is a bridge with no ports, so nothing routed to it goes anywhere.
	NodeLink = "lab0"
	// NodeCores is how many cores a lab claims to have, so that tests' jobs fit on a small machine.
	NodeCores = 64
)

// isolateNetwork names the node and gives it an address, but no default route.
func isolateNetwork(ctx context.Context) error {
	if err := unix.Sethostname([]byte(NodeName)); err != nil {
		return err
	}
	err := WriteFiles(map[string]string{
		"/etc/hosts":       "127.0.0.1 localhost\n" + NodeAddress + " " + NodeName + "\n",
		"/etc/resolv.conf": "nameserver 127.0.0.1\n",
	})
	if err != nil {
		return err
	}
	return IP(ctx,
		"link set lo up",
		"link add "+NodeLink+" type bridge",
		"address add "+NodeAddress+"/24 dev "+NodeLink,
		"link set "+NodeLink+" up",
	)
}

// IP runs commands of iproute2's ip.
func IP(ctx context.Context, commands ...string) error {
	return Feed(ctx, strings.Join(commands, "\n")+"\n", "/bin/ip", "-batch", "-")
}

// AddUser makes an account with a group of its own and no home. The options are useradd's.
func AddUser(ctx context.Context, name string, options ...string) error {
	// useradd refuses a name that the machine already has.
	if err := Do(ctx, "sed", "-i", "/^"+name+":/d", "/etc/passwd", "/etc/shadow", "/etc/group", "/etc/gshadow"); err != nil {
		return err
	}
	return Do(ctx, "/usr/sbin/useradd", slices.Concat([]string{"--no-log-init", "--no-create-home", "--user-group"}, options, []string{name})...)
}
