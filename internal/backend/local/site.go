//go:build unix

package local

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/python"
)

type site struct{ url, stateDir string }

var _ backend.Prober = site{}

// Open returns the site that a URL names. It touches nothing.
func Open(backendURL *url.URL) (backend.Site, error) {
	stateDir, err := stateDirOf(backendURL)
	return site{url: backendURL.String(), stateDir: stateDir}, err
}

func (s site) folder(cluster string) Folder { return At(filepath.Join(s.stateDir, cluster)) }

func (s site) URL() string                        { return s.url }
func (s site) Store(cluster string) backend.Store { return s.folder(cluster).Store() }

func (s site) Prepare(_ context.Context, cluster string) error {
	return s.folder(cluster).Prepare(folder.RuntimeDir)
}

func (s site) Destroy(ctx context.Context, cluster string) error {
	return s.folder(cluster).Destroy(ctx)
}

func (s site) DialHead(ctx context.Context, cluster string) (net.Conn, error) {
	return s.folder(cluster).DialHead(ctx)
}

func (s site) Probe(ctx context.Context, cluster string, software spec.Software, scheduler bool) (spec.Versions, error) {
	env, err := s.folder(cluster).environment()
	if err != nil {
		return spec.Versions{}, err
	}
	return python.Probe(ctx, software, env, scheduler)
}

func (s site) Head(_ context.Context, cluster string) (backend.Head, error) {
	f := s.folder(cluster)
	alive, err := isLocked(f.headLock())
	if alive || err != nil {
		return backend.Head{Alive: alive}, err
	}
	return backend.Head{Cause: f.Death("no process of it runs")}, nil
}

func (s site) StartHead(ctx context.Context, cluster *spec.Cluster, rt backend.Runtime) error {
	f := Folder{s.folder(cluster.Name).Resolved()}
	if err := f.Prepare(folder.RuntimeDir); err != nil {
		return err
	}
	daskd, err := f.deliver(rt)
	if err != nil {
		return err
	}
	if err := f.KillOwner(ctx, folder.HeadOwner); err != nil {
		return err
	}
	if err := f.ForgetHead(); err != nil {
		return err
	}
	cmd, err := f.spawn(ctx, folder.HeadOwner, f.headLock(), f.HeadLog(), daskd, "head", "--supervise", "--local", f.Path())
	if err != nil {
		return fmt.Errorf("starting the head: %w", err)
	}
	go func() { _ = cmd.Wait() }() // only so that it leaves no zombie
	return nil
}

// deliver gives the cluster its own copy of daskd, which a provider upgrade leaves alone.
func (f Folder) deliver(rt backend.Runtime) (string, error) {
	target := f.Path(folder.RuntimeDir, rt.Version, "daskd")
	if rt.Dir == "" {
		if _, err := os.Stat(target); err != nil {
			return "", fmt.Errorf("runtime_version %s is not this provider's, and the cluster has no copy of it: %w", rt.Version, err)
		}
		return target, nil
	}
	binary, err := rt.Binary(runtime.GOOS, runtime.GOARCH)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return "", err
	}
	// A fork in another goroutine would hold the file open for writing, and running it would fail.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return target, renameio.WriteFile(target, binary, 0o700, renameio.WithTempDir(filepath.Dir(target)))
}

func (s site) Sweep(ctx context.Context, cluster, pool string) error {
	f := s.folder(cluster)
	if err := f.Kill(ctx, func(owner string) bool { return folder.PoolOf(owner) == pool }); err != nil {
		return err
	}
	return f.RemoveReplicas(pool)
}

func (s site) Logs(ctx context.Context, id spec.ID, query backend.LogQuery, w io.Writer) error {
	return s.folder(id.Cluster).Logs(ctx, id, query, w)
}
