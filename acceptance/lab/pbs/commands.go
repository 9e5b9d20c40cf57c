//go:build linux

package pbs

import (
	"context"
	"os/exec"
	"path/filepath"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/install"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

func awaitServer(ctx context.Context, bin string) error {
	return sandbox.Await(ctx, "pbs_server", func(ctx context.Context) error {
		return run(ctx, filepath.Join(bin, "qstat"), "-Bf")
	})
}

func qmgr(ctx context.Context, bin string, commands ...string) error {
	for _, command := range commands {
		if err := run(ctx, filepath.Join(bin, "qmgr"), "-c", command); err != nil {
			return err
		}
	}
	return nil
}

// run keeps the caller's environment out, where a PBS_SERVER could name another system.
func run(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = "/", []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}
	return install.Run(cmd)
}
