// Package clientconfig writes the Dask settings with which a bare Client() reaches a cluster.
package clientconfig

import (
	_ "embed"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2/maybe"
	"go.yaml.in/yaml/v3"

	"github.com/daskform/terraform-provider-dask/internal/backend"
)

//go:embed renew.py
var renewPreload []byte

// Settings are Dask's, by dotted key.
type Settings map[string]any

const (
	caKey   = "distributed.comm.tls.ca-file"
	certKey = "distributed.comm.tls.client.cert"
	keyKey  = "distributed.comm.tls.client.key"
)

// Inline holds the certificate itself, so it works anywhere until that expires.
func Inline(access *backend.Access) Settings {
	return Settings{"scheduler-address": access.Address, caKey: access.CA, certKey: access.Certificate, keyKey: access.Key}
}

// WriteFiles puts the certificate in a private folder and returns settings that
// point to it. Clients pick up what a later call writes there.
func WriteFiles(dir string, access *backend.Access) (Settings, error) {
	ca, identity, preload := filepath.Join(dir, "ca.pem"), filepath.Join(dir, "client.pem"), filepath.Join(dir, "daskctl_renew.py")
	err := errors.Join(
		maybe.WriteFile(ca, []byte(access.CA), 0o600),
		// With key and certificate in one file, no reader sees half of a renewal.
		maybe.WriteFile(identity, []byte(access.Key+access.Certificate), 0o600),
	)
	if _, missing := os.Stat(preload); missing != nil {
		err = errors.Join(err, os.WriteFile(preload, renewPreload, 0o600))
	}
	return Settings{
		"scheduler-address": access.Address, caKey: ca, certKey: identity, keyKey: nil,
		"distributed.client.preload": []string{preload},
	}, err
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
