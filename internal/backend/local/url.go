// Package local runs a cluster as processes on this machine, with its state in one folder.
package local

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// URL returns the backend's URL for a state_dir as a user wrote it. An empty one is the default.
func URL(stateDir string) (string, error) {
	if stateDir != strings.TrimSpace(stateDir) {
		return "", fmt.Errorf("%q starts or ends with white space; remove it", stateDir)
	}
	if stateDir == "" {
		stateDir = "~/.local/state/dask"
		if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
			stateDir = filepath.Join(state, "dask")
		}
	}
	if rest, found := strings.CutPrefix(stateDir+"/", "~/"); found {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		stateDir = filepath.Join(home, rest)
	}
	dir, err := filepath.Abs(stateDir)
	return (&url.URL{Scheme: spec.Local, Path: filepath.ToSlash(dir)}).String(), err
}

func stateDirOf(backend *url.URL) (string, error) {
	if backend.Host != "" || !strings.HasPrefix(backend.Path, "/") {
		return "", errors.New("a local id has three slashes and then the whole path of its state_dir")
	}
	return filepath.Clean(backend.Path), nil
}
