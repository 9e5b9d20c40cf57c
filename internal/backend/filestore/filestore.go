// Package filestore keeps a cluster's records and secrets as files that are
// replaced atomically and that only their owner can read.
package filestore

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// The folders of a store, which its creator must make.
const (
	SpecsDir   = "specs"
	SecretsDir = "secrets"
)

// Extension ends the name of each record and secret.
const Extension = ".json"

const lockTimeout = 30 * time.Second

// Store is a backend.Store in one folder.
type Store struct{ Dir string }

var _ backend.Store = Store{}

// Locate returns the path of a record.
func (s Store) Locate(key string) string { return filepath.Join(s.Dir, SpecsDir, key+Extension) }

// List implements backend.Store.
func (s Store) List(context.Context) (map[string]backend.Record, error) {
	entries, err := os.ReadDir(filepath.Join(s.Dir, SpecsDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	records := map[string]backend.Record{}
	for _, entry := range entries {
		key, isRecord := strings.CutSuffix(entry.Name(), Extension)
		if !isRecord || strings.HasPrefix(key, ".") {
			continue
		}
		record, err := s.read(key)
		if err != nil {
			return nil, err
		}
		if record.Version != "" {
			records[key] = record
		}
	}
	return records, nil
}

// versionOf hashes the content, so that an edit by hand counts as a change.
func versionOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func (s Store) read(key string) (backend.Record, error) {
	file, err := os.Open(s.Locate(key))
	if errors.Is(err, fs.ErrNotExist) {
		return backend.Record{}, nil
	}
	if err != nil {
		return backend.Record{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, spec.MaxRecordBytes+1))
	return backend.Record{Data: data, Version: versionOf(data)}, err
}

// Put implements backend.Store.
func (s Store) Put(ctx context.Context, key string, data []byte, version string) (string, error) {
	return versionOf(data), s.swap(ctx, key, version, func() error { return maybe.WriteFile(s.Locate(key), data, 0o600) })
}

// Delete implements backend.Store.
func (s Store) Delete(ctx context.Context, key, version string) error {
	return s.swap(ctx, key, version, func() error { return os.RemoveAll(s.Locate(key)) })
}

func (s Store) swap(ctx context.Context, key, version string, change func() error) (err error) {
	defer func() {
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%s is gone: %w", s.Dir, backend.ErrConflict)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	// NFS locks only a file that is open for writing.
	lock := flock.New(filepath.Join(s.Dir, SpecsDir, ".lock"), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	record, err := s.read(key)
	if err != nil {
		return err
	}
	if record.Version != version {
		return fmt.Errorf("%s: %w", s.Locate(key), backend.ErrConflict)
	}
	return change()
}

func (s Store) secretPath(name string) string {
	return filepath.Join(s.Dir, SecretsDir, name+Extension)
}

// Secret implements backend.Store.
func (s Store) Secret(_ context.Context, name string) ([]byte, error) {
	data, err := os.ReadFile(s.secretPath(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", s.secretPath(name), backend.ErrNotFound)
	}
	return data, err
}

// PutSecret implements backend.Store.
func (s Store) PutSecret(_ context.Context, name string, data []byte) error {
	return maybe.WriteFile(s.secretPath(name), data, 0o600)
}
