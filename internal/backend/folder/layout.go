// Package folder is a cluster whose state is in one folder, STATE_DIR/NAME, as
// on the local backend and on batch systems.
package folder

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2/maybe"

	"github.com/daskform/terraform-provider-dask/internal/backend/filestore"
	"github.com/daskform/terraform-provider-dask/runtime/python"
)

// Folder is a cluster's own folder.
type Folder string

// The entries of a cluster's folder.
const (
	// Marker tells our folder from a user's that has the same name.
	Marker      = ".dask-cluster"
	HeadDir     = "head"
	ReplicasDir = "replicas"
	LogsDir     = "logs"
	RuntimeDir  = "runtime"
)

// StateDirs are the subfolders that hold a cluster's state. The specs come
// last, so that a destroy that is cut short is found again.
var StateDirs = []string{HeadDir, ReplicasDir, LogsDir, filestore.SecretsDir, filestore.SpecsDir}

// Path is that of something in the folder.
func (f Folder) Path(parts ...string) string {
	return filepath.Join(append([]string{string(f)}, parts...)...)
}

// Store holds the cluster's records.
func (f Folder) Store() filestore.Store { return filestore.Store{Dir: string(f)} }

// HeadScratch is the scheduler's private folder.
func (f Folder) HeadScratch() string { return f.Path(HeadDir, "scratch") }

// ReplicaDir is a replica's private folder, which goes when the replica does.
func (f Folder) ReplicaDir(name string) string { return f.Path(ReplicasDir, name) }

// PoolOf relies on how replicas are named: the pool, a hyphen, and a suffix without one.
func PoolOf(replica string) string { return replica[:max(0, strings.LastIndex(replica, "-"))] }

func (f Folder) headAddress() string { return f.Path(HeadDir, "address") }

// Announce tells replicas and sites where the control API is.
func (f Folder) Announce(address string) error {
	return maybe.WriteFile(f.headAddress(), []byte(address), 0o600)
}

// Announced returns the address that was last announced.
func (f Folder) Announced() (string, error) {
	address, err := os.ReadFile(f.headAddress())
	if err != nil {
		return "", fmt.Errorf("the head has announced no address: %w", err)
	}
	return string(address), nil
}

// DialHead connects to the control API.
func (f Folder) DialHead(ctx context.Context) (net.Conn, error) {
	address, err := f.Announced()
	if err != nil {
		return nil, err
	}
	return (&net.Dialer{}).DialContext(ctx, "tcp", address)
}

// IsOurs reports whether the folder is there, and is a cluster's.
func (f Folder) IsOurs() (bool, error) {
	_, err := os.Stat(f.Path(Marker))
	return err == nil, IgnoreAbsent(err)
}

// Taken is the error for a folder that a user has filled.
func Taken(path string) error {
	return fmt.Errorf("%s holds files that are not a cluster's; choose another name or state_dir", path)
}

// Prepare makes the folder, with StateDirs and a backend's own subfolders.
func (f Folder) Prepare(own ...string) error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	entries, readErr := os.ReadDir(string(f))
	ours, err := f.IsOurs()
	if err := errors.Join(readErr, err); err != nil {
		return err
	}
	if !ours && len(entries) > 0 {
		return Taken(string(f))
	}
	err = errors.Join(os.Chmod(string(f), 0o700), os.WriteFile(f.Path(Marker), nil, 0o600))
	for _, name := range append(own, StateDirs...) {
		err = errors.Join(err, os.MkdirAll(f.Path(name), 0o700))
	}
	return err
}

// ErrInUse means that all is moved aside, but NFS keeps some file for as long as it is open.
var ErrInUse = errors.New("a file is still in use")

// Remove removes entries of the folder, if it is a cluster's.
func (f Folder) Remove(entries ...string) error {
	if ours, err := f.IsOurs(); !ours {
		return err
	}
	// Moving a folder aside first keeps a writer from adding to it, as the
	// delete of a pool may while its cluster goes.
	var left error
	for _, name := range entries {
		aside := f.Path(name + ".removed")
		if err := errors.Join(python.RemoveScratch(aside), IgnoreAbsent(os.Rename(f.Path(name), aside))); err != nil {
			return err
		}
		if err := python.RemoveScratch(aside); errors.Is(err, syscall.EBUSY) || errors.Is(err, syscall.ENOTEMPTY) {
			left = fmt.Errorf("%w: %w", ErrInUse, err)
		} else if err != nil {
			return err
		}
	}
	return left
}

// RemoveReplicas removes the folders of a pool's replicas.
func (f Folder) RemoveReplicas(pool string) error {
	entries, err := os.ReadDir(f.Path(ReplicasDir))
	err = IgnoreAbsent(err)
	for _, entry := range entries {
		if PoolOf(entry.Name()) == pool {
			err = errors.Join(err, python.RemoveScratch(f.ReplicaDir(entry.Name())))
		}
	}
	return err
}

// Forget removes the folders of replicas that have ended, and the oldest of such replicas' logs.
func (f Folder) Forget(replicas []string) (err error) {
	for _, name := range replicas {
		err = errors.Join(err, python.RemoveScratch(f.ReplicaDir(name)))
	}
	return errors.Join(err, f.pruneLogs())
}

// IgnoreAbsent drops the error for a file that is not there.
func IgnoreAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// ReadJSON reads a file that WriteJSON wrote.
func ReadJSON[T any](path string) (value T, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

// WriteJSON replaces a file atomically with one that only its owner can read.
func WriteJSON(path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return maybe.WriteFile(path, data, 0o600)
}
