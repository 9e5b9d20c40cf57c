//go:build unix

// Package inside is what runs on a batch system's own machines: the agent on a
// login node, the head with its supervisor and launcher, and replicas in jobs.
// They share nothing but the cluster's folder, which may be on NFS.
package inside

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/dialect"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/jobscript"
	"github.com/daskform/terraform-provider-dask/internal/backend/filestore"
	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Cluster is one cluster on one batch system.
type Cluster struct {
	folder.Folder
	system  string
	dialect dialect.Dialect

	lease   leaseWatch
	headJob headJobWatch
}

// At reads the value of daskd's flag --batch.
func At(argument string) (*Cluster, error) {
	system, path, _ := strings.Cut(argument, ":")
	if dialect.All[system] == nil || !filepath.IsAbs(path) {
		return nil, fmt.Errorf("%q is not SYSTEM:FOLDER", argument)
	}
	return &Cluster{Folder: folder.Folder(filepath.Clean(path)), system: system, dialect: dialect.All[system]}, nil
}

// place is for the scripts of a head with this spec, and of its replicas.
func (c *Cluster) place(cluster *spec.Cluster, daskd string) jobscript.Place {
	return jobscript.Place{System: c.system, Folder: c.Path(), Daskd: daskd, Prologue: cluster.OnBatch().Prologue}
}

// currentDaskd has a path by hash, which stays the same file when the link moves on.
func (c *Cluster) currentDaskd() (string, error) {
	name, err := os.Readlink(c.Path(jobscript.CurrentRuntime))
	return c.Path(folder.RuntimeDir, name, "daskd"), err
}

// checkStateDir tells a file system that is not mounted from a cluster that was deleted.
func (c *Cluster) checkStateDir() error {
	stateDir := filepath.Dir(c.Path())
	if _, err := os.Stat(stateDir); err != nil {
		return folder.Unreadable(stateDir, err)
	}
	return nil
}

// Store holds the cluster's records.
func (c *Cluster) Store() backend.Store { return store{c.Folder.Store(), c} }

type store struct {
	filestore.Store
	cluster *Cluster
}

func (s store) List(ctx context.Context) (map[string]backend.Record, error) {
	records, err := s.Store.List(ctx)
	if err == nil && len(records) == 0 {
		err = s.cluster.checkStateDir()
	}
	return records, err
}

// Prepare adds to the folder that the provider made.
func (c *Cluster) Prepare() error { return c.Folder.Prepare(jobsDir) }

// DialScheduler connects to the scheduler of whichever head runs now.
func (c *Cluster) DialScheduler(ctx context.Context) (net.Conn, error) {
	access, err := backend.LoadSecret[backend.Access](ctx, c.Store(), backend.AccessSecret)
	if err != nil {
		return nil, err
	}
	return (&net.Dialer{}).DialContext(ctx, "tcp", strings.TrimPrefix(access.Address, "tls://"))
}

// CheckPool returns the problem of a pool that breaks a limit of its queue.
func (c *Cluster) CheckPool(ctx context.Context, pool *spec.Pool) error {
	if problem := c.appointedQueue().check(ctx, jobscript.OfPool(c.dialect, pool)); problem != nil {
		problem.Pool = pool.Name
		return problem.Rated(spec.Failure)
	}
	return nil
}

// Sweep ends a pool's jobs without the head's help.
func (c *Cluster) Sweep(ctx context.Context, pool string) error {
	if err := c.endJobs(ctx, func(s *submission) bool { return s.Pool == pool }); err != nil {
		return err
	}
	return c.RemoveReplicas(pool)
}

// Destroy ends the head, wherever it runs, and all jobs, and removes the cluster's state.
func (c *Cluster) Destroy(ctx context.Context) error {
	if err := c.checkStateDir(); err != nil {
		return err
	}
	last, _ := c.appointment() // only its commands matter, and they have defaults
	if err := folder.IgnoreAbsent(c.dismiss(ctx, last.Cluster, "")); err != nil {
		return err
	}
	if err := c.endJobs(ctx, func(*submission) bool { return true }); err != nil {
		return err
	}
	return c.removeState()
}

// removeState leaves files that are still open to jobscript.Removal, which follows it.
func (c *Cluster) removeState() error {
	if err := c.Remove(append([]string{jobsDir}, folder.StateDirs...)...); !errors.Is(err, folder.ErrInUse) {
		return err
	}
	return nil
}
