// Package manage operates on clusters from outside, for the provider and for
// daskctl: it writes specs, reads status, and waits for the one to follow the other.
package manage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Cluster is one cluster on one backend, whether or not it exists.
type Cluster struct {
	Site backend.Site
	Name string
}

// ID is the cluster's id.
func (c Cluster) ID() spec.ID {
	return spec.ID{Backend: c.Site.URL(), Kind: spec.KindCluster, Cluster: c.Name}
}

func (c Cluster) store() backend.Store { return c.Site.Store(c.Name) }

// Specs reads all that is stored of the cluster.
func (c Cluster) Specs(ctx context.Context) (*backend.Specs, error) {
	return backend.LoadSpecs(ctx, sharingStore{c.store(), c.shared()})
}

// Access returns the address and certificate that a client inside the backend needs.
func (c Cluster) Access(ctx context.Context) (*backend.Access, error) {
	return backend.LoadSecret[backend.Access](ctx, c.store(), backend.AccessSecret)
}

// Missing is the error for an object that is not stored.
func Missing(id spec.ID) error {
	return fmt.Errorf("%s is %w in %s", id.Describe(), backend.ErrNotFound, id.Backend)
}

// Outcome is how an operation went, beside its error.
type Outcome struct {
	// Stored means that the new spec is in place, even if the operation then failed.
	Stored bool
	// Warnings are problems that did not fail it.
	Warnings []spec.Problem
}

// cleanupTimeout bounds the work that must be done even after an interrupt or a timeout.
const cleanupTimeout = time.Minute

func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
}

// cutShort explains a wait that its context ended.
func cutShort(ctx context.Context, awaited string) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("the timeout passed while waiting for %s; raise it in timeouts, or apply again", awaited)
	}
	return fmt.Errorf("interrupted while waiting for %s", awaited)
}
