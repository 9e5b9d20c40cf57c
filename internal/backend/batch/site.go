package batch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path"
	"sync"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/agent"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/shell"
	"github.com/daskform/terraform-provider-dask/internal/backend/filestore"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

// answerTimeout bounds a call that waits for nothing, since a file system that hangs gives no error.
const answerTimeout = time.Minute

type site struct {
	url, system string
	// stateDir may start with "~", for the home folder on the login node.
	stateDir string
	ssh      *shell.SSH
	runtime  backend.Runtime

	mu    sync.Mutex
	links map[string]*link
}

var (
	_ backend.HeadChecker = (*site)(nil)
	_ backend.PoolChecker = (*site)(nil)
	_ backend.Tunneler    = tunnelled{}
)

func (s *site) URL() string { return s.url }

func (s *site) link(cluster string) *link {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.links[cluster] == nil {
		s.links[cluster] = &link{site: s, cluster: cluster, turn: wait.NewTurn()}
	}
	return s.links[cluster]
}

func (s *site) promptly(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, answerTimeout,
		fmt.Errorf("the login node gave no answer about %s for %s, as when its file system or the batch system hangs", s.stateDir, answerTimeout))
}

// ask makes a call that should be answered promptly.
func (s *site) ask(ctx context.Context, cluster string, request agent.Request) (agent.Reply, error) {
	ctx, cancel := s.promptly(ctx)
	defer cancel()
	return s.link(cluster).do(ctx, request, nil)
}

func unlessAbsent(err error) error {
	if errors.Is(err, errAbsent) {
		return nil
	}
	return err
}

func (s *site) Prepare(ctx context.Context, cluster string) error {
	if err := s.link(cluster).create(ctx); err != nil {
		return err
	}
	_, err := s.ask(ctx, cluster, agent.Request{Op: agent.Prepare})
	return err
}

func (s *site) Head(ctx context.Context, cluster string) (backend.Head, error) {
	reply, err := s.ask(ctx, cluster, agent.Request{Op: agent.Head})
	if errors.Is(err, errAbsent) {
		return backend.Head{Cause: spec.Problem{Code: spec.HeadDead, Message: "its folder is gone"}}, nil
	}
	return reply.Head, err
}

func (s *site) StartHead(ctx context.Context, cluster *spec.Cluster, runtime backend.Runtime) error {
	l := s.link(cluster.Name)
	if err := l.switchTo(ctx, runtime); err != nil {
		return err
	}
	_, err := l.do(ctx, agent.Request{Op: agent.StartHead, Cluster: cluster}, nil)
	if err != nil && ctx.Err() != nil && cluster.OnBatch().HeadJob != nil {
		return fmt.Errorf("waiting for the new head's job to start, until which any old head stays: %w", err)
	}
	return err
}

func (s *site) CheckHead(ctx context.Context, cluster *spec.Cluster) error {
	_, err := s.link(cluster.Name).do(ctx, agent.Request{Op: agent.CheckHead, Cluster: cluster}, nil)
	return err
}

func (s *site) CheckPool(ctx context.Context, cluster string, pool *spec.Pool) error {
	_, err := s.ask(ctx, cluster, agent.Request{Op: agent.CheckPool, Pool: pool})
	return err
}

func (s *site) DialHead(ctx context.Context, cluster string) (net.Conn, error) {
	return s.dial(ctx, cluster, agent.DialHead)
}

func (s *site) dial(ctx context.Context, cluster string, op agent.Op) (net.Conn, error) {
	ctx, cancel := s.promptly(ctx)
	defer cancel()
	_, conn, err := s.link(cluster).call(ctx, agent.Request{Op: op}, nil)
	return conn, err
}

func (s *site) Logs(ctx context.Context, id spec.ID, query backend.LogQuery, w io.Writer) error {
	_, err := s.link(id.Cluster).do(ctx, agent.Request{Op: agent.Logs, ID: id, Query: query}, w)
	if query.Follow && ctx.Err() != nil {
		return nil //nolint:nilerr // That is how following ends.
	}
	return err
}

func (s *site) Sweep(ctx context.Context, cluster, pool string) error {
	_, err := s.link(cluster).do(ctx, agent.Request{Op: agent.Sweep, Name: pool}, nil)
	return unlessAbsent(err)
}

func (s *site) Destroy(ctx context.Context, cluster string) error {
	l := s.link(cluster)
	if _, err := l.do(ctx, agent.Request{Op: agent.Destroy}, nil); unlessAbsent(err) != nil {
		return err
	}
	return l.remove(ctx)
}

// tunnelled is a site over SSH. On the login node itself, clients have a route of their own.
type tunnelled struct{ *site }

func (s tunnelled) DialScheduler(ctx context.Context, cluster string) (net.Conn, error) {
	return s.dial(ctx, cluster, agent.DialScheduler)
}

func (s *site) Store(cluster string) backend.Store { return store{s, cluster} }

type store struct {
	site    *site
	cluster string
}

func (s store) Locate(key string) string {
	location := path.Join(s.site.stateDir, s.cluster, filestore.SpecsDir, key+filestore.Extension)
	if s.site.ssh != nil {
		location += " on " + s.site.ssh.Host
	}
	return location
}

func (s store) List(ctx context.Context) (map[string]backend.Record, error) {
	reply, err := s.site.ask(ctx, s.cluster, agent.Request{Op: agent.List})
	return reply.Records, unlessAbsent(err)
}

func (s store) swap(ctx context.Context, request agent.Request) (string, error) {
	reply, err := s.site.ask(ctx, s.cluster, request)
	if errors.Is(err, errAbsent) {
		err = fmt.Errorf("%s is gone: %w", s.Locate(request.Name), backend.ErrConflict)
	}
	return reply.Version, err
}

func (s store) Put(ctx context.Context, key string, data []byte, version string) (string, error) {
	return s.swap(ctx, agent.Request{Op: agent.Put, Name: key, Data: data, Version: version})
}

func (s store) Delete(ctx context.Context, key, version string) error {
	_, err := s.swap(ctx, agent.Request{Op: agent.Delete, Name: key, Version: version})
	return err
}

func (s store) Secret(ctx context.Context, name string) ([]byte, error) {
	reply, err := s.site.ask(ctx, s.cluster, agent.Request{Op: agent.Secret, Name: name})
	return reply.Data, err
}

func (s store) PutSecret(ctx context.Context, name string, data []byte) error {
	_, err := s.site.ask(ctx, s.cluster, agent.Request{Op: agent.PutSecret, Name: name, Data: data})
	return err
}
