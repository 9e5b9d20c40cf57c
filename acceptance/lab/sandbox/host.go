//go:build linux

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/install"
)

func runHost(ctx context.Context, lab Lab) (code int, err error) {
	// Signals at a parent's death are tied to threads, so this one must last.
	runtime.LockOSThread()
	// go run dies of SIGTERM without passing it on.
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGTERM), 0, 0, 0); err != nil {
		return 0, err
	}
	if err := installLab(ctx, lab); err != nil {
		return 0, err
	}

	removeAbandonedScratch()
	scratch, lock, err := newScratch()
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	defer func() { err = errors.Join(err, scratch.remove()) }()

	cgroups, err := planCgroups(scratch.name())
	if err != nil {
		return 0, err
	}
	if err := errors.Join(scratch.save(labFile, lab), scratch.save(cgroupsFile, cgroups)); err != nil {
		return 0, err
	}
	if err := cgroups.create(); err != nil {
		return 0, err
	}

	cmd := nextStage(ctx, initStage, scratch,
		unix.CLONE_NEWNS|unix.CLONE_NEWNET|unix.CLONE_NEWPID|unix.CLONE_NEWUTS|unix.CLONE_NEWIPC)
	cmd.WaitDelay = 2 * stopGrace
	if code, err = runToExit(cmd); err != nil {
		return 0, fmt.Errorf("making namespaces: %w", err)
	}
	return code, nil
}

func installLab(ctx context.Context, lab Lab) error {
	cache, err := install.Open(ctx)
	if err != nil {
		return err
	}
	defer cache.Close()
	if err := lab.Install(ctx, cache); err != nil {
		return err
	}
	return cache.GoModules(ctx)
}
