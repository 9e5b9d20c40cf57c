//go:build linux

package sandbox

import (
	"context"
	"errors"
	"os"
	"syscall"
)

// runInit reaps orphans until the supervisor ends. It is a process of its own
// because waiting for any child would take exit codes away from os/exec.
func runInit(ctx context.Context, scratch scratchDir) (int, error) {
	if os.Getpid() != 1 {
		return 0, errors.New(stageVariable + " is for the lab's own use: unset it")
	}
	var cgroups cgroupSet
	if err := scratch.load(cgroupsFile, &cgroups); err != nil {
		return 0, err
	}
	// A cgroup namespace is rooted where its maker is, so joining comes first.
	if err := cgroups.join(); err != nil {
		return 0, err
	}
	supervisor := nextStage(ctx, supervisorStage, scratch, syscall.CLONE_NEWCGROUP)
	if err := supervisor.Start(); err != nil {
		return 0, err
	}
	go func() {
		<-ctx.Done()
		_ = supervisor.Cancel()
	}()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if pid == supervisor.Process.Pid {
			return exitCode(status), nil
		}
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return 0, err
		}
	}
}
