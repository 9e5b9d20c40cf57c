//go:build linux

package pbs

import (
	"context"
	"os"
	"path/filepath"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

const (
	standInPackage = "github.com/daskform/terraform-provider-dask/acceptance/lab/pbs/standin"
	standInPrefix  = "/opt/pbs-standin"
)

var standInCommands = []string{"qsub", "qstat", "qselect", "qdel", "qhold", "qrls", "qmgr"}

func startStandIn(ctx context.Context, box *sandbox.Sandbox, prefix string) error {
	server, bin := filepath.Join(prefix, "libexec", "pbs_server"), filepath.Join(prefix, "bin")
	if err := sandbox.Do(ctx, "go", "build", "-buildvcs=false", "-o", server, standInPackage); err != nil {
		return err
	}
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return err
	}
	for _, command := range standInCommands {
		if err := os.Symlink(server, filepath.Join(bin, command)); err != nil {
			return err
		}
	}
	if err := box.StartDaemon(server); err != nil {
		return err
	}
	return awaitServer(ctx, bin)
}
