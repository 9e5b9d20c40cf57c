package backend

import (
	"fmt"
	"os"
	"path/filepath"
)

// Runtime names the daskd that a head runs.
type Runtime struct {
	Version string
	// Dir holds its binaries, named daskd_OS_ARCH. It is empty for a version
	// that an earlier provider delivered.
	Dir string
}

// Path is that of daskd for one platform.
func (r Runtime) Path(system, architecture string) string {
	return filepath.Join(r.Dir, fmt.Sprintf("daskd_%s_%s", system, architecture))
}

// Binary is its content.
func (r Runtime) Binary(system, architecture string) ([]byte, error) {
	binary, err := os.ReadFile(r.Path(system, architecture))
	if err != nil {
		return nil, fmt.Errorf("the provider's package lacks daskd for %s/%s; install it again: %w", system, architecture, err)
	}
	return binary, nil
}
