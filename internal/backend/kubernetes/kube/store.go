package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/clientconfig"
)

const (
	recordKey = "spec.json"
	// SecretKey has no extension, so that Dask does not read it as a config file.
	SecretKey = "value"
	// ClientMountPath is where Dask looks for config files by itself.
	ClientMountPath = "/etc/dask"
)

// Store keeps each record in a ConfigMap, and each secret in a Secret.
type Store struct{ Cluster Cluster }

var _ backend.Store = Store{}

// Locate implements backend.Store.
func (s Store) Locate(key string) string {
	return fmt.Sprintf("ConfigMap %s/%s", s.Cluster.Namespace, s.Cluster.RecordName(key))
}

// List implements backend.Store.
func (s Store) List(ctx context.Context) (map[string]backend.Record, error) {
	c := s.Cluster
	configMaps, err := List[corev1.ConfigMap](ctx, c.API, ConfigMaps, c.Selector(Record), "")
	records := map[string]backend.Record{}
	for _, m := range configMaps {
		if key, isRecord := strings.CutPrefix(m.Name, c.RecordName("")); isRecord && m.DeletionTimestamp == nil {
			records[key] = backend.Record{Data: []byte(m.Data[recordKey]), Version: m.ResourceVersion}
		}
	}
	return records, err
}

// Put implements backend.Store.
func (s Store) Put(ctx context.Context, key string, data []byte, version string) (string, error) {
	c := s.Cluster
	anchor, err := c.ReadAnchor(ctx)
	if err != nil {
		return "", goneIsConflict(err)
	}
	record := &corev1.ConfigMap{ObjectMeta: c.Meta(c.RecordName(key), Record, ConfigMaps, anchor), Data: map[string]string{recordKey: string(data)}}
	if record.ResourceVersion = version; version == "" {
		err = c.Create(ctx, ConfigMaps, record)
	} else {
		err = c.Update(ctx, ConfigMaps, record)
	}
	return record.ResourceVersion, goneIsConflict(err)
}

func goneIsConflict(err error) error {
	if errors.Is(err, backend.ErrNotFound) {
		return apiError{err, backend.ErrConflict}
	}
	return err
}

// Delete implements backend.Store.
func (s Store) Delete(ctx context.Context, key, version string) error {
	return s.Cluster.Delete(ctx, ConfigMaps, s.Cluster.RecordName(key),
		metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &version}})
}

// Secret implements backend.Store.
func (s Store) Secret(ctx context.Context, name string) ([]byte, error) {
	secret, err := s.readSecret(ctx, name)
	return secret.Data[SecretKey], err
}

func (s Store) readSecret(ctx context.Context, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	if err := s.Cluster.Get(ctx, Secrets, s.Cluster.ObjectName(name), secret); err != nil {
		return secret, err
	}
	return secret, s.Cluster.CheckOwned(Secrets, secret)
}

// PutSecret implements backend.Store.
func (s Store) PutSecret(ctx context.Context, name string, data []byte) error {
	c := s.Cluster
	files, err := SecretFiles(name, data)
	if err != nil {
		return err
	}
	secret, err := s.readSecret(ctx, name)
	if secret.Data = files; err == nil {
		return c.Update(ctx, Secrets, secret)
	} else if !errors.Is(err, backend.ErrNotFound) {
		return err
	}
	anchor, err := c.ReadAnchor(ctx)
	if err != nil {
		return err
	}
	secret.ObjectMeta = c.Meta(c.ObjectName(name), name, ConfigMaps, anchor)
	return c.Create(ctx, Secrets, secret)
}

// SecretFiles is a Secret's content. The client's also holds all that a pod
// needs for a bare Client(), once it is mounted at ClientMountPath,
// and the viewer's what Prometheus needs.
func SecretFiles(name string, data []byte) (map[string][]byte, error) {
	if name == backend.AuthoritySecret {
		return map[string][]byte{SecretKey: data}, nil
	}
	var access backend.Access
	if err := json.Unmarshal(data, &access); err != nil {
		return nil, err
	}
	if name == backend.ViewerSecret {
		return map[string][]byte{SecretKey: data, "ca.crt": []byte(access.CA), "tls.crt": []byte(access.Certificate), "tls.key": []byte(access.Key)}, nil
	}
	files, settings := clientconfig.Files(ClientMountPath, &access)
	config, err := settings.YAML()
	files[SecretKey], files["dask.yaml"] = data, config
	return files, err
}
