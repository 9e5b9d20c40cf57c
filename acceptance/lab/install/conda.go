//go:build linux

package install

import (
	"context"
	"os"
	"path/filepath"
)

const condaScript = "scripts/conda_install.py"

// Conda returns a folder with packages from conda-forge installed in it.
func (c *Cache) Conda(ctx context.Context, name string, packages ...string) (string, error) {
	return c.Folder(name, packages, func(dir string) error { return c.condaInstall(ctx, dir, dir, packages...) })
}

func (c *Cache) condaInstall(ctx context.Context, dir, runtimeDir string, packages ...string) error {
	const venvTarget = ".tools/venv.done"
	if _, err := os.Stat(filepath.Join(c.checkout, venvTarget)); err != nil {
		if err := run(ctx, "make", "-C", c.checkout, venvTarget); err != nil {
			return err
		}
	}
	args := append([]string{filepath.Join(c.checkout, condaScript), dir, runtimeDir}, packages...)
	return run(ctx, filepath.Join(c.checkout, ".tools/venv/bin/python"), args...)
}
