// Package local runs a cluster as processes on this machine, with its state in one folder.
package local

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// URL returns the backend's URL for a state_dir as a user wrote it. An empty one is the default.
func URL(stateDir string) (string, error) {
	if stateDir == "" {
		stateDir = "~/.local/state/dask"
		if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
			stateDir = filepath.Join(state, "dask")
		}
	}
	dir, err := folder.StateDir(stateDir)
	return (&url.URL{Scheme: spec.Local, Path: dir}).String(), err
}

func stateDirOf(backend *url.URL) (string, error) {
	if backend.Host != "" || !strings.HasPrefix(backend.Path, "/") {
		return "", errors.New("a local id has three slashes and then the whole path of its state_dir")
	}
	return filepath.Clean(backend.Path), nil
}
