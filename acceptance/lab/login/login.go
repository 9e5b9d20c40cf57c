//go:build linux

// Package login is what the batch labs share: an ordinary user, and the SSH servers in front of a cluster.
//
// The sandbox's own node, "lab", is the controller and the one compute node. The
// command runs there as root, and plays the laptop. The nodes login1, login2 and
// gate each have their own name, network and processes. All share their files,
// and the command sees the processes of all.
//
// A login node has addresses on eth0 and ib0, and the compute node reaches both.
// The compute node has its address on lab0, and none on its ib0. Login nodes
// forbid TCP forwarding, and login shells print a banner on standard output.
//
// The command is given:
//
//	LAB_SSH_CONFIG     a file for ssh -F, with the hosts below
//	LAB_SECOND_FACTOR  what two-factor asks for
//	LAB_USER           the user that ssh logs in as
//	LAB_HOME           that user's home
//	LAB_PYTHON         an interpreter with Dask
//	LAB_BARE_PYTHON    one without Dask
//	LAB_OLDER_DASK     a folder with an earlier Dask
//
// The hosts are:
//
//	login1, login2  the login nodes
//	behind-gate     login1, through the jump host gate
//	two-factor      login1, at a port that asks for a password after the key
//	stranger        login1, with no known host key
//
// The daemons' logs are in /var/log/lab.
package login

import (
	"context"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/install"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

// What the compute node claims to have, so that many tests' jobs fit at once.
const (
	Cores     = 512
	MemoryMiB = 2 << 20
	GPUs      = 2
)

var debianPackages = []string{"openssh-server", "openssh-client", "iproute2", "tini"}

// Site names the installed folders. A batch lab holds one in an exported field.
type Site struct {
	Python string
}

// Install fetches all that the site needs.
func (s *Site) Install(ctx context.Context, cache *install.Cache) (err error) {
	if err := cache.Debian(ctx, debianPackages...); err != nil {
		return err
	}
	s.Python, err = cache.Python(ctx)
	return err
}

// Start returns once the user can log in. It comes before the batch system's daemons, which look up users and hosts.
func (s *Site) Start(ctx context.Context, box *sandbox.Sandbox) error {
	if err := sandbox.MountPython(s.Python); err != nil {
		return err
	}
	if err := addUser(ctx, box); err != nil {
		return err
	}
	if err := writeSSHFiles(ctx); err != nil {
		return err
	}
	if err := startNodes(ctx, box); err != nil {
		return err
	}
	return sandbox.Export(map[string]string{
		"LAB_SSH_CONFIG":    clientConfigPath,
		"LAB_SECOND_FACTOR": secondFactor,
		"LAB_USER":          User,
		"LAB_HOME":          Home,
	})
}
