//go:build unix

package local

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
)

// inheritedVariables is what a cluster takes from the environment of
// Terraform. The rest often holds credentials, which any task could read.
var inheritedVariables = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE",
	"PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "PYENV_VERSION",
	"LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "CUDA_HOME", "CUDA_VISIBLE_DEVICES", "SSL_CERT_FILE", "SSL_CERT_DIR",
}

// environment is what the cluster inherited when its head first started. An
// apply from another shell must not give it another interpreter.
func (f Folder) environment() (env []string, err error) {
	path := f.Path(folder.HeadDir, "environment.json")
	data, err := os.ReadFile(path)
	if err == nil && json.Unmarshal(data, &env) == nil || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return env, err
	}
	env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(inheritedVariables, name)
	})
	return env, folder.WriteJSON(path, env)
}
