// Package backend is the seam between this project and the systems that run
// replicas. A backend translates and decides nothing.
package backend

import (
	"context"
	"errors"
)

// Errors that callers tell apart. Any other error is an outage, and must never
// be taken for a deletion.
var (
	ErrNotFound  = errors.New("not found")
	ErrForbidden = errors.New("a right is missing")
	ErrConflict  = errors.New("it was changed by someone else at the same time")
)

// Record is one stored document.
type Record struct {
	Data    []byte
	Version string
}

// Store holds the records and secrets of one cluster. Reads write nothing.
type Store interface {
	// List returns all records by key in one call, and none if the cluster is absent.
	List(ctx context.Context) (map[string]Record, error)
	// Put and Delete return ErrConflict unless the record is at the given
	// version. The version of an absent record is "". Put returns the new one.
	Put(ctx context.Context, key string, data []byte, version string) (string, error)
	Delete(ctx context.Context, key, version string) error
	Secret(ctx context.Context, name string) ([]byte, error)
	PutSecret(ctx context.Context, name string, data []byte) error
	// Locate tells a person where a record is.
	Locate(key string) string
}

// Watcher is a Store that signals changes, so that the head need not poll it.
type Watcher interface {
	Changed() <-chan struct{}
}
