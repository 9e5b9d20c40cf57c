package kubernetes

import (
	"context"

	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/cloud"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func (s *site) OutfitPool(ctx context.Context, cluster string, pool *spec.Pool) error {
	if nodePools, able := s.host.(cloud.NodePools); able {
		return nodePools.Ensure(ctx, s.namespace, cluster, pool)
	}
	return nil
}

func (s *site) TidyPool(ctx context.Context, cluster string, pool *spec.Pool) error {
	return s.removeNodePools(ctx, cluster, pool.Name, pool.NodePool(s.namespace, cluster))
}

func (s *site) removeNodePools(ctx context.Context, cluster, pool, keep string) error {
	if nodePools, able := s.host.(cloud.NodePools); able {
		return nodePools.Remove(ctx, spec.NodePoolPrefix(s.namespace, cluster, pool), keep)
	}
	return nil
}
