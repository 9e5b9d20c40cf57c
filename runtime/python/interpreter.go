//go:build unix

package python

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func unusable(python string, cause error) spec.Problem {
	return spec.Problem{Code: spec.PythonMissing, Message: fmt.Sprintf("python = %q cannot be run: %v", python, cause)}
}

func lookup(env []string, name string) (value string) {
	for _, entry := range env {
		if rest, found := strings.CutPrefix(entry, name+"="); found {
			value = rest
		}
	}
	return value
}

// findInterpreter searches the PATH that the process will have, not daskd's own.
func findInterpreter(python, path, home string) (string, error) {
	if rest, found := strings.CutPrefix(python, "~/"); found {
		return filepath.Join(home, rest), nil
	}
	if filepath.IsAbs(python) {
		return python, nil
	}
	for _, dir := range filepath.SplitList(path) {
		if found, err := exec.LookPath(filepath.Join(dir, python)); err == nil && filepath.IsAbs(found) {
			return found, nil
		}
	}
	return "", fmt.Errorf("it is not on the PATH, which is %s", cmp.Or(path, "empty"))
}
