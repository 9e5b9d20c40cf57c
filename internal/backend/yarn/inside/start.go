package inside

import (
	"context"
	"encoding/json"
	"maps"
	"sync"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/rpc"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/staging"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/token"
	"github.com/daskform/terraform-provider-dask/internal/pki"
)

// start runs a replica in the container that it was granted.
func (l *launcher) start(ctx context.Context, c rpc.Container, launch backend.Launch) error {
	m := l.master
	// It may have waited for most of its certificate's life.
	if launch.Credentials.Due(time.Now()) {
		authority, err := backend.LoadSecret[pki.Authority](ctx, m.dir, backend.AuthoritySecret)
		if err != nil {
			return err
		}
		if launch.Credentials, err = authority.Issue(pki.Replica, launch.Name, time.Now(), launch.Cluster.CertificateLifetime.Value()); err != nil {
			return err
		}
	}
	brief, err := json.Marshal(replicaBrief{Access: m.Brief.Access, Launch: launch})
	if err != nil {
		return err
	}
	tokens, err := l.delegation.tokens(ctx, m)
	if err != nil {
		return err
	}
	container := rpc.Launch{
		Command:     staging.Command("replica --yarn " + launch.Name),
		Credentials: token.Credentials{Tokens: tokens, Secrets: map[string][]byte{staging.BriefSecret: brief}},
	}
	for _, f := range m.Brief.Files {
		container.Files = append(container.Files, rpc.File{Name: f.Name, URL: f.URL(), Size: f.Size, Modified: f.Modified, Archive: f.Archive})
	}
	return m.protocol.Start(ctx, c, container)
}

// delegation is the HDFS token that a master with a keytab last got for its replicas.
type delegation struct {
	mu      sync.Mutex
	token   token.Token
	staleAt time.Time
}

// tokens are the master's own, or if it has a keytab, with a young one for HDFS.
func (d *delegation) tokens(ctx context.Context, m *Master) (map[string]token.Token, error) {
	alias, first, delegated := m.token(staging.HDFSToken)
	if !delegated || m.dir.HDFS.Token != "" {
		return m.credentials.Tokens, nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Now().After(d.staleAt) {
		young, err := staging.Delegate(ctx, m.dir.HDFS, m.Brief.Access.User, first.Service)
		if err != nil {
			return nil, err
		}
		ends, err := young.Ends()
		if err != nil {
			return nil, err
		}
		// Nothing renews it, so by default it lasts a day.
		d.token, d.staleAt = young, time.Now().Add(min(time.Hour, time.Until(ends)/4))
	}
	tokens := maps.Clone(m.credentials.Tokens)
	tokens[alias] = d.token
	return tokens, nil
}
