package inside

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// store adds to kube.Store what only the head does: it watches, and keeps the
// copies of the client's Secret in the namespaces that the cluster names.
type store struct {
	kube.Store
	changed          chan struct{}
	clientNamespaces []string
}

var _ backend.Watcher = (*store)(nil)

func (s *store) Changed() <-chan struct{} { return s.changed }

func (s *store) List(ctx context.Context) (map[string]backend.Record, error) {
	records, err := s.Store.List(ctx)
	var cluster spec.Cluster
	if spec.Decode(records[backend.Key(spec.ID{Kind: spec.KindCluster})].Data, &cluster) == nil {
		s.clientNamespaces = cluster.OnKubernetes().ClientNamespaces
	}
	return records, err
}

// Secret also mends the copies, so that a namespace gets its own as soon as it is named.
func (s *store) Secret(ctx context.Context, name string) ([]byte, error) {
	data, err := s.Store.Secret(ctx, name)
	if err == nil && name == backend.AccessSecret {
		err = s.copyToClients(ctx, data)
	}
	return data, err
}

func (s *store) PutSecret(ctx context.Context, name string, data []byte) error {
	err := s.Store.PutSecret(ctx, name, data)
	if err == nil && name == backend.AccessSecret {
		err = s.copyToClients(ctx, data)
	}
	return err
}

// copyToClients only updates: the head may create nothing in another namespace.
func (s *store) copyToClients(ctx context.Context, data []byte) error {
	files, err := kube.SecretFiles(backend.AccessSecret, data)
	if err != nil {
		return err
	}
	for _, namespace := range s.clientNamespaces {
		api, secret := s.Cluster.In(namespace), &corev1.Secret{}
		err := api.Get(ctx, kube.Secrets, s.Cluster.ObjectName(backend.AccessSecret), secret)
		if err == nil && !bytes.Equal(secret.Data[kube.SecretKey], data) {
			secret.Data = files
			err = api.Update(ctx, kube.Secrets, secret)
		}
		// A copy or a right that is missing is drift, which a plan shows. It must not stop the head.
		if err != nil && !errors.Is(err, backend.ErrNotFound) && !errors.Is(err, backend.ErrForbidden) {
			return fmt.Errorf("copying the client's Secret to namespace %s: %w", namespace, err)
		}
	}
	return nil
}
