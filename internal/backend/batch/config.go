// Package batch runs clusters as jobs of a batch system. This is the side of the
// provider and daskctl, which does all through an agent on a login node, also
// when that is this machine. Package inside is what runs there and in jobs.
package batch

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
	"unicode"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/shell"
	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
)

// Config is a provider block.
type Config struct {
	StateDir string `json:"state_dir"`
	// SSH is nil if this machine is the login node.
	SSH *shell.SSH `json:"ssh"`
}

// DefaultStateDir is apart from the local backend's, whose clusters may have the same names.
func DefaultStateDir(system string) string { return "~/.local/state/dask-" + system }

// Open returns the site on a system that dialect.All has. It touches nothing.
// runtime is the daskd that the caller can deliver, if any.
func (c Config) Open(system string, runtime backend.Runtime) (backend.Site, error) {
	dir, err := c.stateDir(cmp.Or(c.StateDir, DefaultStateDir(system)))
	if err != nil {
		return nil, fmt.Errorf("state_dir: %w", err)
	}
	id := url.URL{Scheme: system, Path: "/" + strings.TrimPrefix(dir, "/")}
	s := &site{system: system, stateDir: dir, runtime: runtime, links: map[string]*link{}}
	if c.SSH == nil {
		s.url = id.String()
		return s, nil
	}
	s.ssh = &shell.SSH{Host: strings.TrimSpace(c.SSH.Host), User: strings.TrimSpace(c.SSH.User), Port: c.SSH.Port, ConfigFile: c.SSH.ConfigFile}
	if err := s.ssh.Check(); err != nil {
		return nil, fmt.Errorf("ssh: %w", err)
	}
	s.ssh.AddTo(&id)
	s.url = id.String()
	return tunnelled{s}, nil
}

func (c Config) stateDir(written string) (string, error) {
	switch {
	case strings.ContainsFunc(written, unicode.IsControl):
		return "", fmt.Errorf("%q holds a newline or another control character; remove it", written)
	case c.SSH == nil:
		return folder.StateDir(written)
	case !path.IsAbs(written) && !strings.HasPrefix(path.Clean(written)+"/", "~/"):
		return "", fmt.Errorf(`%q is a folder on the login node, so it must start with "/" or "~/"; variables in it are not expanded`, written)
	}
	return path.Clean(written), folder.CheckStateDir(written)
}

// Open returns the site that a URL names, for a caller that has no daskd to deliver.
func Open(backendURL *url.URL) (backend.Site, error) {
	config := Config{StateDir: backendURL.Path}
	if !path.IsAbs(config.StateDir) {
		return nil, errors.New("the id of a batch system has the whole path of its state_dir, after the login node or a third slash")
	}
	if backendURL.Host != "" {
		ssh, err := shell.FromURL(backendURL)
		if err != nil {
			return nil, err
		}
		if config.SSH = &ssh; strings.HasPrefix(config.StateDir+"/", "/~/") {
			config.StateDir = config.StateDir[1:]
		}
	}
	return config.Open(backendURL.Scheme, backend.Runtime{})
}
