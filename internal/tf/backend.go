// Package tf is what the provider's resources and data sources share.
package tf

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/manage"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// ErrUnknownBackend means that the provider block has values that only apply will know.
var ErrUnknownBackend = errors.New("the provider's backend is not known until apply")

// Backend is the configured provider. It lives for one plan or one apply.
type Backend struct {
	// Site is nil while the provider block is unknown.
	Site backend.Site
	// Unusable is why a block that is known gave no Site.
	Unusable error
	// Runtime is the daskd that this provider carries.
	Runtime backend.Runtime

	mu        sync.Mutex
	refreshes map[string]func() (manage.Snapshot, error)
}

// ParseID reads an id of the given kind.
func ParseID(text string, kind spec.Kind) (spec.ID, error) {
	id, err := spec.ParseID(text)
	if err == nil && id.Kind != kind {
		err = fmt.Errorf("%s names %s, but this needs the id of a dask %s", id, id.Describe(), kind)
	}
	return id, err
}

// Resolve returns an id and its cluster. An id of another backend is an error:
// looking for it in this one would take it for deleted.
func (b *Backend) Resolve(text string, kind spec.Kind) (spec.ID, manage.Cluster, error) {
	id, err := ParseID(text, kind)
	if err != nil {
		return id, manage.Cluster{}, err
	}
	cluster, err := b.Cluster(id.Cluster)
	if err == nil && id.Backend != b.Site.URL() {
		err = fmt.Errorf("%s is in %s, but the provider is set to %s; point the provider block back at it, with a whole path if it is a state_dir",
			id.Describe(), id.Backend, b.Site.URL())
	}
	return id, cluster, err
}

// Cluster returns the cluster with a name on this backend.
func (b *Backend) Cluster(name string) (manage.Cluster, error) {
	if b != nil && b.Unusable != nil {
		return manage.Cluster{}, fmt.Errorf("the provider's backend cannot be used: %w", b.Unusable)
	}
	if b == nil || b.Site == nil {
		return manage.Cluster{}, ErrUnknownBackend
	}
	return manage.Cluster{Site: b.Site, Name: name}, spec.CheckName(name)
}

// Refresh takes one snapshot of a cluster, and shares it among all of its resources.
func (b *Backend) Refresh(ctx context.Context, cluster manage.Cluster) (manage.Snapshot, error) {
	b.mu.Lock()
	if b.refreshes == nil {
		b.refreshes = map[string]func() (manage.Snapshot, error){}
	}
	refresh := b.refreshes[cluster.Name]
	if refresh == nil {
		refresh = sync.OnceValues(func() (manage.Snapshot, error) { return cluster.Snapshot(ctx) })
		b.refreshes[cluster.Name] = refresh
	}
	b.mu.Unlock()
	return refresh()
}

// Observe is for data sources. In a plan it shares the resources' snapshot. An
// apply refreshes no resource, so there each read sees the cluster as it is then.
func (b *Backend) Observe(ctx context.Context, cluster manage.Cluster) (manage.Snapshot, error) {
	b.mu.Lock()
	refresh := b.refreshes[cluster.Name]
	b.mu.Unlock()
	if refresh == nil {
		return cluster.Snapshot(ctx)
	}
	return refresh()
}

// Changed drops the shared snapshot of a cluster that is being changed.
func (b *Backend) Changed(cluster manage.Cluster) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.refreshes, cluster.Name)
}
