package manage

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Snapshot is a cluster's specs and status at about one time.
type Snapshot struct {
	Specs  *backend.Specs
	Status *spec.Status
}

// glance is a snapshot of only what the store and the head know.
func (c Cluster) glance(ctx context.Context) (Snapshot, error) {
	specs, err := c.Specs(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	if specs.Empty {
		missing := spec.Problem{Code: spec.ClusterMissing, Message: Missing(c.ID()).Error()}
		return Snapshot{specs, &spec.Status{Cluster: c.Name, Problems: []spec.Problem{missing.Rated(spec.Failure)}}}, nil
	}
	status, err := c.shared().status.get(ctx, c.Status)
	if err != nil {
		return Snapshot{}, err
	}
	own := *status
	own.Problems = slices.Clone(own.Problems)
	return Snapshot{specs, &own}, nil
}

// Snapshot takes the same few backend calls however many pools there are. Its
// status has the address for clients outside, and the drift that only the backend sees.
func (c Cluster) Snapshot(ctx context.Context) (Snapshot, error) {
	snapshot, err := c.glance(ctx)
	if err != nil || snapshot.Specs.Cluster.Spec == nil {
		return snapshot, err
	}
	cluster, status := snapshot.Specs.Cluster.Spec, snapshot.Status
	var pools []*spec.Pool
	for _, name := range slices.Sorted(maps.Keys(snapshot.Specs.Pools)) {
		if pool := snapshot.Specs.Pools[name].Spec; pool != nil && !pool.Deleting {
			pools = append(pools, pool)
		}
	}
	drift, err := c.outfitter().Inspect(ctx, cluster, pools)
	for _, problem := range drift {
		status.Problems = append(status.Problems, problem.Rated(spec.Failure))
	}
	if err != nil || !status.Running {
		return snapshot, err
	}

	address, err := c.outfitter().OutsideAddress(ctx, cluster)
	if problem, pending := errors.AsType[spec.Problem](err); pending {
		status.Address = ""
		// Waiting brings no address to a Service that is gone.
		if !slices.ContainsFunc(drift, func(p spec.Problem) bool { return p.Code == spec.ObjectChanged }) {
			status.Problems = append(status.Problems, problem.Rated(spec.Waiting))
		}
		return snapshot, nil
	}
	if address != "" {
		status.Address = address
	}
	return snapshot, err
}

// OutsideAccess is Access, with the address for clients outside the backend if there is one.
func (c Cluster) OutsideAccess(ctx context.Context) (*backend.Access, error) {
	access, err := c.Access(ctx)
	if err != nil {
		return nil, err
	}
	specs, err := c.Specs(ctx)
	if err != nil || specs.Cluster.Spec == nil {
		return access, err
	}
	address, err := c.outfitter().OutsideAddress(ctx, specs.Cluster.Spec)
	if _, pending := errors.AsType[spec.Problem](err); pending {
		access.Address = ""
		return access, nil
	}
	if address != "" {
		access.Address = address
	}
	return access, err
}
