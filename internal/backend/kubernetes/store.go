package kubernetes

import (
	"context"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
)

// lazyStore connects when it is first used.
type lazyStore struct {
	site    *site
	cluster string
}

func withStore[T any](ctx context.Context, l lazyStore, use func(kube.Store) (T, error)) (result T, err error) {
	c, err := l.site.connect(ctx, l.cluster)
	if err != nil {
		return result, err
	}
	return use(kube.Store{Cluster: c.Cluster})
}

func (l lazyStore) Locate(key string) string {
	return kube.Store{Cluster: kube.Cluster{API: kube.API{Namespace: l.site.namespace}, Name: l.cluster}}.Locate(key)
}

func (l lazyStore) List(ctx context.Context) (map[string]backend.Record, error) {
	return withStore(ctx, l, func(s kube.Store) (map[string]backend.Record, error) { return s.List(ctx) })
}

func (l lazyStore) Put(ctx context.Context, key string, data []byte, version string) (string, error) {
	return withStore(ctx, l, func(s kube.Store) (string, error) { return s.Put(ctx, key, data, version) })
}

func (l lazyStore) Delete(ctx context.Context, key, version string) error {
	_, err := withStore(ctx, l, func(s kube.Store) (any, error) { return nil, s.Delete(ctx, key, version) })
	return err
}

func (l lazyStore) Secret(ctx context.Context, name string) ([]byte, error) {
	return withStore(ctx, l, func(s kube.Store) ([]byte, error) { return s.Secret(ctx, name) })
}

func (l lazyStore) PutSecret(ctx context.Context, name string, data []byte) error {
	_, err := withStore(ctx, l, func(s kube.Store) (any, error) { return nil, s.PutSecret(ctx, name, data) })
	return err
}
