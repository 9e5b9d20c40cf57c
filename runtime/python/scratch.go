package python

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// RemoveScratch removes a folder that was given to Python processes, and those
// that they made in the user's temporary-directory. daskd/scratch.py links to them.
func RemoveScratch(dir string) (err error) {
	entries, _ := os.ReadDir(dir) // RemoveAll reports what matters
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.IsDir() && entry.Name() != "dask-scratch-space" {
			err = errors.Join(err, RemoveScratch(path))
		} else if target, _ := os.Readlink(path); entry.Name() == "elsewhere" && strings.HasPrefix(filepath.Base(target), "daskd-") {
			err = errors.Join(err, os.RemoveAll(target))
		}
	}
	return errors.Join(err, os.RemoveAll(dir))
}
