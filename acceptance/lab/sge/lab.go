//go:build linux

// Package sge is a lab with a real one-node Grid Engine, behind the login nodes of package login.
//
// Jobs that name no queue go to "normal", which has no limits. "node28" has 28 slots
// and allows 48 hours; Grid Engine has no minimum. Both offer the parallel environment
// "smp". The resource "gpu" is counted for each job, and is only a name.
//
// The cell is not Debian's default one, so the commands work only with what a login
// shell sets. The command has that too, beside login's variables, and can run qconf.
package sge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/install"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/login"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

var debianPackages = []string{"gridengine-master", "gridengine-exec", "gridengine-client"}

// Lab names the installed folders.
type Lab struct {
	Site login.Site
}

// Install implements sandbox.Lab.
func (l *Lab) Install(ctx context.Context, cache *install.Cache) error {
	if err := cache.Debian(ctx, debianPackages...); err != nil {
		return err
	}
	return l.Site.Install(ctx, cache)
}

// Start implements sandbox.Lab.
func (l *Lab) Start(ctx context.Context, box *sandbox.Sandbox) error {
	if err := l.Site.Start(ctx, box); err != nil {
		return err
	}
	if err := login.Profile(programs, map[string]string{"SGE_ROOT": root, "SGE_CELL": cell}); err != nil {
		return err
	}
	// Jobs' temporary folders are named by id alone, and would clash with another lab's.
	if err := errors.Join(box.MountDisk(jobTempDir), os.Chmod(jobTempDir, os.ModeSticky|0o777)); err != nil {
		return err
	}
	if err := createCell(ctx); err != nil {
		return err
	}
	if err := startDaemon(box, "sge_qmaster"); err != nil {
		return err
	}
	err := sandbox.Await(ctx, "sge_qmaster", func(ctx context.Context) error { return sandbox.Do(ctx, "qconf", "-sh") })
	if err != nil {
		return err
	}
	if err := configure(ctx); err != nil {
		return err
	}
	if err := startDaemon(box, "sge_execd"); err != nil {
		return err
	}
	return sandbox.Await(ctx, "sge_execd", nodeReported)
}

func startDaemon(box *sandbox.Sandbox, name string) error {
	// SGE_ND keeps it in the foreground.
	return box.StartScript(name, fmt.Sprintf("SGE_ND=1 SGE_ROOT=%s SGE_CELL=%s exec %s/%s", root, cell, programs, name))
}

// nodeReported passes once the master has heard all the memory that the node claims.
func nodeReported(ctx context.Context) error {
	hosts, err := exec.CommandContext(ctx, "qhost", "-l", fmt.Sprintf("mem_free=%dM", login.MemoryMiB)).CombinedOutput()
	if err == nil && strings.Contains(string(hosts), "\n"+sandbox.NodeName+" ") {
		return nil
	}
	return fmt.Errorf("qhost says: %s", hosts)
}
