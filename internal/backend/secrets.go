package backend

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/daskform/terraform-provider-dask/internal/pki"
)

// The secrets of a cluster.
const (
	// AuthoritySecret is the CA, which only the head reads.
	AuthoritySecret = "authority"
	// AccessSecret is an Access. Whoever may read it is a client.
	AccessSecret = "client"
	// ViewerSecret is a pki.Bundle that can only read the status, so that those who plan need not be clients.
	ViewerSecret = "viewer"
)

// Access is all that a Dask client needs. The head keeps it renewed.
type Access struct {
	Address string `json:"address"`
	pki.Bundle
}

// LoadSecret reads a secret that SaveSecret wrote.
func LoadSecret[T any](ctx context.Context, store Store, name string) (*T, error) {
	value := new(T)
	data, err := store.Secret(ctx, name)
	if err == nil {
		err = json.Unmarshal(data, value)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the cluster's %s secret: %w", name, err)
	}
	return value, nil
}

// SaveSecret stores a value as a secret.
func SaveSecret(ctx context.Context, store Store, name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return store.PutSecret(ctx, name, data)
}
