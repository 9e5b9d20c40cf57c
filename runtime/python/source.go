// Package python runs stock Dask for daskd. It holds the Python that Go cannot
// replace, starts it in the user's interpreter, and talks to it over a socket.
package python

import (
	"embed"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/daskform/terraform-provider-dask/internal/tlsmends"
)

//go:embed source/daskd_main.py source/daskd/*.py source/daskd/side/*.py source/daskd/host/*.py
var source embed.FS

// Source is a folder that holds daskd's Python.
type Source string

// Unpack writes daskd's Python below dir, over any that an earlier daskd left.
func Unpack(dir string) (Source, error) {
	target := filepath.Join(dir, "python")
	tree, err := fs.Sub(source, "source")
	if err == nil {
		err = os.RemoveAll(target)
	}
	if err == nil {
		err = os.CopyFS(target, tree)
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(target, tlsmends.File), tlsmends.Source, 0o600)
	}
	return Source(target), err
}
