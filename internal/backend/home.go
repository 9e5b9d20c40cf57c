package backend

import (
	"os"
	"path/filepath"
	"strings"
)

// ExpandHome reads a path that starts with "~/" as a shell would. With no home folder it stays as it is.
func ExpandHome(path string) string {
	rest, found := strings.CutPrefix(path, "~/")
	if home, err := os.UserHomeDir(); found && err == nil {
		return filepath.Join(home, rest)
	}
	return path
}
