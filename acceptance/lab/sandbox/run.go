//go:build linux

// Package sandbox runs a lab's daemons and a command in private namespaces.
//
// The program runs three times over, each the parent of the next. The host
// stage installs, makes the namespaces and cleans up. The init stage is their
// first process: when it ends, the kernel ends all the others and drops their
// mounts and links. The supervisor stage starts the lab and the command.
package sandbox

import (
	"context"
	"os"
	"os/exec"
	"syscall"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/install"
)

// Lab is a system to test against. Its methods run in different processes:
// only exported fields, as JSON, pass from Install to Start.
type Lab interface {
	// Install fetches what is missing, while the network can still be reached.
	Install(ctx context.Context, cache *install.Cache) error
	// Start returns once the system is usable.
	Start(ctx context.Context, box *Sandbox) error
}

const (
	stageVariable   = "LAB_SANDBOX_STAGE"
	scratchVariable = "LAB_SANDBOX_SCRATCH"
	initStage       = "init"
	supervisorStage = "supervisor"

	// exitLabFailed sets the lab's own failure apart from the command's, as env and timeout do.
	exitLabFailed = 125
)

// Run starts lab, runs command beside it, cleans up, and returns the code to exit with.
func Run(lab Lab, command []string) (int, error) {
	ctx := untilSignal()
	scratch := scratchDir(os.Getenv(scratchVariable))
	var code int
	var err error
	switch os.Getenv(stageVariable) {
	case initStage:
		code, err = runInit(ctx, scratch)
	case supervisorStage:
		code, err = supervise(ctx, scratch, lab, command)
	default:
		code, err = runHost(ctx, lab)
	}
	switch {
	case err == nil:
		return code, nil
	case ctx.Err() != nil:
		return 128 + int(stopSignal(ctx)), err
	default:
		return exitLabFailed, err
	}
}

func nextStage(ctx context.Context, stage string, scratch scratchDir, namespaces uintptr) *exec.Cmd {
	cmd := foreground(ctx, "/proc/self/exe", os.Args[1:]...)
	cmd.Args[0] = os.Args[0]
	cmd.Env = append(os.Environ(), stageVariable+"="+stage, scratchVariable+"="+string(scratch))
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces, Pdeathsig: syscall.SIGKILL}
	return cmd
}

// foreground is a command that has our standard streams and is passed the signal that stops us.
func foreground(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(stopSignal(ctx)) }
	return cmd
}

// runToExit returns an error only if cmd did not start.
func runToExit(cmd *exec.Cmd) (int, error) {
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, err
	}
	return exitCode(cmd.ProcessState.Sys().(syscall.WaitStatus)), nil
}

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
