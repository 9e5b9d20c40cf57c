package folder

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// StateDir is the whole path, on this machine, of a state_dir as a user wrote it.
func StateDir(written string) (string, error) {
	if err := CheckStateDir(written); err != nil {
		return "", err
	}
	if rest, found := strings.CutPrefix(written+"/", "~/"); found {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		written = filepath.Join(home, rest)
	}
	dir, err := filepath.Abs(written)
	return filepath.ToSlash(dir), err
}

// CheckStateDir refuses white space that is more likely a slip than part of a name.
func CheckStateDir(written string) error {
	if written != strings.TrimSpace(written) {
		return fmt.Errorf("%q starts or ends with white space; remove it", written)
	}
	return nil
}

// Unreadable is the error for a state_dir that may be on a file system that is not there at present.
func Unreadable(stateDir string, cause error) error {
	return fmt.Errorf("state_dir %s cannot be read, which is taken for an outage; "+
		"if it was deleted, make the empty folder again: %s", stateDir, cause.Error())
}
