package local

import (
	"errors"
	"net/url"

	"github.com/daskform/terraform-provider-dask/internal/backend"
)

// Open refuses: the backend rests on Unix sessions, signals and file locks.
func Open(backendURL *url.URL) (backend.Site, error) {
	_, err := stateDirOf(backendURL)
	return nil, errors.Join(err, errors.New("the local backend does not run on Windows; use it inside WSL"))
}
