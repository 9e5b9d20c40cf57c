//go:build linux

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/install"
)

const startTimeout = 2 * time.Minute

// Sandbox is what a lab may use inside the namespaces.
type Sandbox struct {
	scratch scratchDir
	// fail stops the lab, and the command if it runs.
	fail context.CancelCauseFunc
}

func supervise(ctx context.Context, scratch scratchDir, lab Lab, command []string) (int, error) {
	if os.Getppid() != 1 {
		return 0, errors.New(stageVariable + " is for the lab's own use: unset it")
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	box := &Sandbox{scratch: scratch, fail: fail}
	if err := box.start(ctx, lab); err != nil {
		return 0, err
	}

	// Nothing can be downloaded here, and Go should say so at once.
	err := errors.Join(os.Setenv("GOPROXY", "off"), os.Unsetenv(stageVariable), os.Unsetenv(scratchVariable))
	if err != nil {
		return 0, err
	}
	cmd := foreground(ctx, command[0], command[1:]...)
	cmd.WaitDelay = stopGrace
	code, err := runToExit(cmd)
	if died, ok := errors.AsType[daemonError](context.Cause(ctx)); ok {
		return 0, died
	}
	return code, err
}

func (box *Sandbox) start(ctx context.Context, lab Lab) error {
	var cgroups cgroupSet
	if err := errors.Join(box.scratch.load(labFile, lab), box.scratch.load(cgroupsFile, &cgroups)); err != nil {
		return err
	}
	if err := isolateMounts(cgroups); err != nil {
		return err
	}
	if err := cgroups.enterLeaf(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("not ready after %s", startTimeout))
	defer cancel()
	if err := isolateNetwork(ctx); err != nil {
		return err
	}
	return lab.Start(ctx, box)
}

// Export sets variables for the command.
func Export(variables map[string]string) error {
	for name, value := range variables {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return nil
}

// MountPython shows a folder from Cache.Python where its interpreters work, and names them to the command.
func MountPython(dir string) error {
	if err := MountReadOnly(dir, install.PythonMount); err != nil {
		return err
	}
	return Export(map[string]string{"LAB_PYTHON": install.DaskPython, "LAB_BARE_PYTHON": install.BarePython, "LAB_OLDER_DASK": install.OlderDask})
}
