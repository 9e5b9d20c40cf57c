//go:build unix

package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"github.com/daskform/terraform-provider-dask/internal/backend/filestore"
	"github.com/daskform/terraform-provider-dask/runtime/python"
)

// loopback is the only address on which a local cluster listens.
const loopback = "127.0.0.1"

// Folder is a cluster's own folder, STATE_DIR/NAME.
type Folder string

// The entries of a cluster's folder.
const (
	// markerFile tells our folder from a user's that has the same name.
	markerFile  = ".dask-cluster"
	headDir     = "head"
	replicasDir = "replicas"
	logsDir     = "logs"
	runtimeDir  = "runtime"
)

// The specs come last, so that a destroy that is cut short is found again.
var subfolders = []string{headDir, replicasDir, logsDir, runtimeDir, filestore.SecretsDir, filestore.SpecsDir}

func (f Folder) path(parts ...string) string {
	return filepath.Join(append([]string{string(f)}, parts...)...)
}

// Store holds the cluster's records.
func (f Folder) Store() filestore.Store { return filestore.Store{Dir: string(f)} }

// HeadScratch is the scheduler's private folder.
func (f Folder) HeadScratch() string { return f.path(headDir, "scratch") }

// ReplicaScratch is a replica's private folder, which goes when the replica does.
func (f Folder) ReplicaScratch(name string) string { return f.path(replicasDir, name) }

func (f Folder) headLock() string    { return f.path(headDir, "lock") }
func (f Folder) headAddress() string { return f.path(headDir, "address") }
func (f Folder) headFailure() string { return f.path(headDir, "failure.json") }
func (f Folder) headLog() string     { return f.path(logsDir, "head.log") }

func (f Folder) replicaLock(name string) string   { return f.path(replicasDir, name, "lock") }
func (f Folder) replicaLaunch(name string) string { return f.path(replicasDir, name, "launch.json") }
func (f Folder) replicaLog(name string) string    { return f.path(logsDir, "replica."+name+".log") }

// DialHead connects to the control API that was last announced.
func (f Folder) DialHead(ctx context.Context) (net.Conn, error) {
	address, err := os.ReadFile(f.headAddress())
	if err != nil {
		return nil, fmt.Errorf("the head has announced no address: %w", err)
	}
	return (&net.Dialer{}).DialContext(ctx, "tcp", string(address))
}

func (f Folder) isOurs() (bool, error) {
	_, err := os.Stat(f.path(markerFile))
	return err == nil, ignoreAbsent(err)
}

func (f Folder) prepare() error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	entries, readErr := os.ReadDir(string(f))
	ours, err := f.isOurs()
	if err := errors.Join(readErr, err); err != nil {
		return err
	}
	if !ours && len(entries) > 0 {
		return fmt.Errorf("%s holds files that are not a cluster's; choose another name or state_dir", f)
	}
	err = errors.Join(os.Chmod(string(f), 0o700), os.WriteFile(f.path(markerFile), nil, 0o600))
	for _, name := range subfolders {
		err = errors.Join(err, os.MkdirAll(f.path(name), 0o700))
	}
	return err
}

// Destroy ends the cluster's processes, apart from the caller, and removes its
// files. Anything else that a user put in the folder stays.
func (f Folder) Destroy(ctx context.Context) error {
	if err := f.kill(ctx, func(string) bool { return true }); err != nil {
		return err
	}
	if ours, err := f.isOurs(); !ours {
		return err
	}
	// Moving a folder aside first keeps a writer from adding to it, as the
	// delete of a pool may while its cluster goes.
	for _, name := range append(subfolders, markerFile) {
		aside := f.path(name + ".removed")
		if err := errors.Join(python.RemoveScratch(aside), ignoreAbsent(os.Rename(f.path(name), aside)), python.RemoveScratch(aside)); err != nil {
			return err
		}
	}
	_ = os.Remove(string(f)) // fails if a user's files are left
	return nil
}

func ignoreAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
