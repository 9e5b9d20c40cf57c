package manage

import (
	"context"
	"fmt"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func (c Cluster) admitAutoscaler(pool string) admission {
	return func(specs *backend.Specs) error {
		stored := specs.Pools[pool]
		switch {
		case stored.Damage != nil:
			return *stored.Damage
		case stored.Spec == nil:
			return Missing(c.ID().PoolID(pool))
		case stored.Spec.Replicas != nil:
			return fmt.Errorf("pool %q sets replicas = %d, so an autoscaler cannot size it; leave replicas out of the dask_worker_pool",
				pool, *stored.Spec.Replicas)
		}
		return nil
	}
}

// CreateAutoscaler stores a pool's policy and waits for its minimum.
func (c Cluster) CreateAutoscaler(ctx context.Context, pool string, wanted *spec.Autoscaler) (Outcome, error) {
	before, err := c.glance(ctx)
	if err != nil {
		return Outcome{}, err
	}
	id := c.ID().PoolID(pool).AutoscalerID()
	needsNothing := func(context.Context) error { return nil }
	return c.createAndWait(ctx, id, wanted, c.admitAutoscaler(pool), before.Status, needsNothing, func(ctx context.Context) error {
		return c.DeleteAutoscaler(ctx, pool)
	})
}

// UpdateAutoscaler stores a pool's new policy and waits for its minimum.
func (c Cluster) UpdateAutoscaler(ctx context.Context, pool string, wanted *spec.Autoscaler) (Outcome, error) {
	before, err := c.glance(ctx)
	if err == nil {
		err = c.apply(ctx, c.ID().PoolID(pool).AutoscalerID(), wanted, c.admitAutoscaler(pool))
	}
	if err != nil {
		return Outcome{}, err
	}
	return c.awaitPool(ctx, pool, before.Status)
}

// DeleteAutoscaler leaves the pool at the size that it has.
func (c Cluster) DeleteAutoscaler(ctx context.Context, pool string) error {
	return c.remove(ctx, c.ID().PoolID(pool).AutoscalerID())
}
