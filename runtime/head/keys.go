package head

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
)

// keys holds the cluster's CA, and keeps the certificates of the head, the
// scheduler and clients fresh. Replicas ask for theirs.
type keys struct {
	store     backend.Store
	authority *pki.Authority
	identity  *pki.Identity
	lifetime  atomic.Int64
	// access is the client certificate that was last published.
	access        pki.Bundle
	clientAddress string
}

// loadKeys makes a CA if there is none of the spec's version.
func loadKeys(ctx context.Context, store backend.Store, cluster *spec.Cluster) (*keys, error) {
	authority, err := backend.LoadSecret[pki.Authority](ctx, store, backend.AuthoritySecret)
	if errors.Is(err, backend.ErrNotFound) || err == nil && authority.Version != cluster.CAVersion {
		if authority, err = pki.NewAuthority(cluster.Name, cluster.CAVersion, time.Now()); err == nil {
			err = backend.SaveSecret(ctx, store, backend.AuthoritySecret, authority)
		}
	}
	if err != nil {
		return nil, err
	}
	k := &keys{store: store, authority: authority}
	k.lifetime.Store(int64(cluster.CertificateLifetime.Value()))
	own, err := k.issue(pki.Head, "head")
	if err == nil {
		k.identity, err = pki.NewIdentity(own)
	}
	return k, err
}

// issue is safe for concurrent use.
func (k *keys) issue(role pki.Role, name string) (pki.Bundle, error) {
	return k.authority.Issue(role, name, time.Now(), time.Duration(k.lifetime.Load()))
}

func (k *keys) issueForScheduler() (pki.Bundle, error) { return k.issue(pki.Scheduler, "scheduler") }

// renew replaces the certificates when they are due or their lifetime has
// changed. With verify, it also does so if a secret was deleted.
func (k *keys) renew(ctx context.Context, scheduler engine.Scheduler, lifetime time.Duration, verify bool) error {
	if k.lifetime.Swap(int64(lifetime)) != int64(lifetime) {
		k.access = pki.Bundle{}
	}
	if verify {
		if err := k.verifySecrets(ctx); err != nil {
			return err
		}
	}
	if !k.access.Due(time.Now()) {
		return nil
	}
	own, ownErr := k.issue(pki.Head, "head")
	schedulers, schedulerErr := k.issueForScheduler()
	client, clientErr := k.issue(pki.Client, "client")
	viewer, viewerErr := k.issue(pki.Viewer, "viewer")
	if err := errors.Join(ownErr, schedulerErr, clientErr, viewerErr); err != nil {
		return err
	}
	scheduler.Renew(schedulers)
	// A head's start waits for these, and a write to HDFS takes 0.4 s.
	viewerSaved := make(chan error)
	go func() { viewerSaved <- backend.SaveSecret(ctx, k.store, backend.ViewerSecret, viewer) }()
	err := errors.Join(k.identity.Renew(own),
		backend.SaveSecret(ctx, k.store, backend.AccessSecret, backend.Access{Address: k.clientAddress, Bundle: client}), <-viewerSaved)
	if err == nil {
		k.access = client
	}
	return err
}

func (k *keys) verifySecrets(ctx context.Context) error {
	for _, name := range []string{backend.AuthoritySecret, backend.AccessSecret, backend.ViewerSecret} {
		_, err := k.store.Secret(ctx, name)
		if errors.Is(err, backend.ErrNotFound) {
			k.access = pki.Bundle{}
			return backend.SaveSecret(ctx, k.store, backend.AuthoritySecret, k.authority)
		} else if err != nil {
			return err
		}
	}
	return nil
}
