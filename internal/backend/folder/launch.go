package folder

import (
	"encoding/json"
	"errors"
	"os"

	"github.com/daskform/terraform-provider-dask/internal/backend"
)

func (f Folder) launchFile(replica string) string { return f.Path(ReplicasDir, replica, "launch.json") }

// SaveLaunch makes a replica's folder, with all that it is given.
func (f Folder) SaveLaunch(launch backend.Launch) error {
	data, err := json.Marshal(launch)
	if err != nil {
		return err
	}
	// Mkdir, not MkdirAll: a cluster that is being destroyed must not come back.
	if err := os.Mkdir(f.ReplicaDir(launch.Name), 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return os.WriteFile(f.launchFile(launch.Name), data, 0o600)
}

// ReadLaunch returns what a replica was given.
func (f Folder) ReadLaunch(replica string) (backend.Launch, error) {
	return ReadJSON[backend.Launch](f.launchFile(replica))
}
