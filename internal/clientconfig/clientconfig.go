// Package clientconfig writes the Dask settings with which a bare Client() reaches a cluster.
package clientconfig

import (
	_ "embed"
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2/maybe"
	"go.yaml.in/yaml/v3"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/tlsmends"
)

//go:embed preload.py
var preload []byte

// Settings are Dask's, by dotted key.
type Settings map[string]any

const (
	caFile       = "ca.pem"
	identityFile = "client.pem"
	preloadFile  = "daskctl_preload.py"

	addressKey = "scheduler-address"
	caKey      = "distributed.comm.tls.ca-file"
	certKey    = "distributed.comm.tls.client.cert"
	keyKey     = "distributed.comm.tls.client.key"
	linkKey    = "distributed.dashboard.link"

	// noLink stands where Dask would make up a link that no browser can open.
	noLink = "run daskctl dashboard for a link"
)

// Inline holds the certificate itself, so it works anywhere until that expires.
func Inline(access *backend.Access) Settings {
	return Settings{addressKey: access.Address, caKey: access.CA, certKey: access.Certificate, keyKey: access.Key, linkKey: noLink}
}

// Files returns the files for a folder, and settings that point to them there.
// A Client picks up a later certificate that is put in the same place.
func Files(dir string, access *backend.Access) (map[string][]byte, Settings) {
	files := map[string][]byte{
		caFile: []byte(access.CA), preloadFile: preload, tlsmends.File: tlsmends.Source,
		// With key and certificate in one file, no reader sees half of a renewal.
		identityFile: []byte(access.Key + access.Certificate),
	}
	return files, Settings{
		addressKey: access.Address, caKey: filepath.Join(dir, caFile), certKey: filepath.Join(dir, identityFile), keyKey: nil,
		"distributed.client.preload": []string{filepath.Join(dir, preloadFile)}, linkKey: noLink,
	}
}

// WriteFiles writes what Files returns into a private folder.
func WriteFiles(dir string, access *backend.Access) (settings Settings, err error) {
	files, settings := Files(dir, access)
	for name, data := range files {
		err = errors.Join(err, maybe.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return settings, err
}

// Tunnel points the settings at a tunnel, and has a call that would bypass it fail at once.
func (s Settings) Tunnel(address string) { s[addressKey], s["daskctl.tunnel"] = address, address }

// LinkDashboard sets Client.dashboard_link, which a notebook shows.
func (s Settings) LinkDashboard(link string) { s[linkKey] = link }

// Require has a Client refuse to start unless its Python and Dask suit a cluster with these versions.
func (s Settings) Require(versions spec.Versions) {
	s["daskctl.versions"] = map[string]string{"python": versions.Python, "dask": versions.Dask, "distributed": versions.Distributed}
}

// YAML is the settings as a Dask config file.
func (s Settings) YAML() ([]byte, error) {
	root := map[string]any{}
	for key, value := range s {
		parts := strings.Split(key, ".")
		section := root
		for _, part := range parts[:len(parts)-1] {
			if section[part] == nil {
				section[part] = map[string]any{}
			}
			section = section[part].(map[string]any)
		}
		section[parts[len(parts)-1]] = value
	}
	return yaml.Marshal(root)
}

// Env is the settings as variables, which win over the user's config files without hiding them.
func (s Settings) Env() ([]string, error) {
	var env []string
	for _, key := range slices.Sorted(maps.Keys(s)) {
		text, isText := s[key].(string)
		if !isText {
			literal, err := json.Marshal(s[key])
			if err != nil {
				return nil, err
			}
			text = string(literal)
		}
		env = append(env, "DASK_"+strings.ToUpper(strings.NewReplacer(".", "__", "-", "_").Replace(key))+"="+text)
	}
	return env, nil
}
