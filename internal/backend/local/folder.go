//go:build unix

package local

import (
	"context"
	"os"
	"slices"

	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
)

// loopback is the only address on which a local cluster listens.
const loopback = "127.0.0.1"

// Folder is a local cluster.
type Folder struct{ folder.Folder }

// At returns the cluster in a folder.
func At(path string) Folder { return Folder{folder.Folder(path)} }

func (f Folder) headLock() string { return f.Path(folder.HeadDir, "lock") }

func (f Folder) replicaLock(name string) string { return f.Path(folder.ReplicasDir, name, "lock") }

// Destroy ends the cluster's processes, apart from the caller, and removes its
// files. Anything else that a user put in the folder stays.
func (f Folder) Destroy(ctx context.Context) error {
	if err := f.Kill(ctx, func(string) bool { return true }); err != nil {
		return err
	}
	if ours, err := f.IsOurs(); !ours {
		return err
	}
	if err := f.Remove(slices.Concat([]string{folder.RuntimeDir}, folder.StateDirs, []string{folder.Marker})...); err != nil {
		return err
	}
	_ = os.Remove(f.Path()) // fails if a user's files are left
	return nil
}
