//go:build linux

package sandbox

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// scratchDir holds all that one run writes to disk. The host stage keeps it locked.
type scratchDir string

const (
	scratchPrefix = "dask-lab-sandbox-"
	labFile       = "lab.json"
	cgroupsFile   = "cgroups.json"
)

func newScratch() (scratchDir, *os.File, error) {
	dir, err := os.MkdirTemp("", scratchPrefix)
	if err != nil {
		return "", nil, err
	}
	lock, err := scratchDir(dir).lock()
	return scratchDir(dir), lock, err
}

// removeAbandonedScratch cleans up after runs that were killed outright.
func removeAbandonedScratch() {
	// This file is written under the lock, so a run that is only starting does not match.
	records, _ := filepath.Glob(filepath.Join(os.TempDir(), scratchPrefix+"*", cgroupsFile))
	for _, record := range records {
		scratch := scratchDir(filepath.Dir(record))
		if !scratch.ours() {
			continue
		}
		if lock, err := scratch.lock(); err == nil {
			_ = scratch.remove()
			lock.Close()
		}
	}
}

func (s scratchDir) name() string { return filepath.Base(string(s)) }

func (s scratchDir) path(name string) string { return filepath.Join(string(s), name) }

func (s scratchDir) ours() bool {
	info, err := os.Lstat(string(s))
	return err == nil && info.IsDir() && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}

func (s scratchDir) lock() (*os.File, error) {
	dir, err := os.Open(string(s))
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		dir.Close()
		return nil, err
	}
	return dir, nil
}

func (s scratchDir) save(name string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(s.path(name), text, 0o600)
}

func (s scratchDir) load(name string, value any) error {
	text, err := os.ReadFile(s.path(name))
	if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}

// remove removes the run's cgroups, and then the folder that records them.
func (s scratchDir) remove() error {
	var cgroups cgroupSet
	if err := s.load(cgroupsFile, &cgroups); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := cgroups.remove(); err != nil {
		return err
	}
	return os.RemoveAll(string(s))
}
