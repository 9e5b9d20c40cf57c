package yarn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/staging"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

const pollInterval = 100 * time.Millisecond

type site struct {
	url     string
	runtime backend.Runtime
	// conf is empty unless the addresses came from it.
	conf hadoop.Conf
	// access has the staging_dir as its path.
	access staging.Access
	yarn   *hadoop.YARN
	hdfs   *hadoop.HDFS
	dirs   sync.Map
}

var (
	_ backend.HeadChecker = (*site)(nil)
	_ backend.PoolChecker = (*site)(nil)
	_ backend.Shipper     = (*site)(nil)
)

func (s *site) URL() string { return s.url }

func (s *site) dir(cluster string) *staging.Dir {
	dir, _ := s.dirs.LoadOrStore(cluster, &staging.Dir{HDFS: s.hdfs, Path: path.Join(s.access.Path, cluster)})
	return dir.(*staging.Dir)
}

// tag marks a cluster's applications, and trialTag those that only try its software.
func (s *site) tag(cluster string) string {
	return "dask-" + cluster + "-" + spec.Digest(s.dir(cluster).Path)
}
func (s *site) trialTag(cluster string) string { return s.tag(cluster) + "-trial" }

func (s *site) Store(cluster string) backend.Store { return s.dir(cluster) }

func (s *site) Prepare(ctx context.Context, cluster string) error {
	owner, err := s.dir(cluster).Prepare(ctx)
	if err == nil && owner != s.access.User {
		// Applications are found by their user, so they would look gone.
		return fmt.Errorf("%s belongs to %q on HDFS, and the provider takes you for %q; set user", s.dir(cluster).Path, owner, s.access.User)
	}
	return err
}

func (s *site) DialHead(ctx context.Context, cluster string) (net.Conn, error) {
	address, err := s.dir(cluster).HeadAddress(ctx)
	if err != nil {
		return nil, err
	}
	return (&net.Dialer{}).DialContext(ctx, "tcp", address)
}

// application returns the cluster's newest, which has no id if YARN knows none.
func (s *site) application(ctx context.Context, tag string) (hadoop.Application, error) {
	found, err := s.yarn.Applications(ctx, tag)
	if len(found) == 0 {
		return hadoop.Application{}, err
	}
	return found[max(0, slices.IndexFunc(found, hadoop.Application.Alive))], err
}

func (s *site) Head(ctx context.Context, cluster string) (backend.Head, error) {
	app, err := s.application(ctx, s.tag(cluster))
	switch {
	case err != nil:
		return backend.Head{}, err
	case app.ID == "":
		return backend.Head{Cause: spec.Problem{Code: spec.HeadDead, Message: "YARN knows no application with the tag " + s.tag(cluster)}}, nil
	case !app.Alive():
		return backend.Head{Cause: s.death(ctx, app)}, nil
	case app.State != "RUNNING":
		return backend.Head{Alive: true, Pending: true, Cause: waiting(app)}, nil
	}
	return backend.Head{Alive: true}, nil
}

func waiting(app hadoop.Application) spec.Problem {
	return spec.Problem{
		Code:    spec.HeadPending,
		Message: fmt.Sprintf("%s is %s in queue %s: %s", app.ID, app.State, app.Queue, cmp.Or(strings.TrimSpace(app.Diagnostics), "YARN gives no reason")),
	}
}

func (s *site) death(ctx context.Context, app hadoop.Application) spec.Problem {
	problem := staging.Diagnose(app.Diagnostics)
	problem.Message = fmt.Sprintf("%s ended as %s; YARN's diagnostics: %s", app.ID, app.FinalStatus, cmp.Or(hadoop.Tidy(problem.Message), "none"))
	masters, err := s.yarn.Masters(ctx, app.ID)
	if err == nil && len(masters) == 0 && app.FinalStatus == "FAILED" {
		problem.Mend = "It never started, so it has no log. Mend what YARN names, such as yarn.queue, and apply again."
	}
	if err == nil && len(masters) > 0 {
		var tail string
		if tail, err = s.yarn.Tail(ctx, masters[len(masters)-1]); err == nil {
			problem.LogTail = tail
		}
	}
	if err != nil && problem.LogTail == "" {
		problem.LogTail = "The container's stderr cannot be read: " + err.Error()
	}
	return problem
}

func (s *site) CheckPool(ctx context.Context, _ string, pool *spec.Pool) error {
	_, largest, err := s.yarn.NewApplication(ctx)
	if err != nil {
		return err
	}
	if refusal := staging.Limit(largest).Refusal(staging.Size(pool.Cores, pool.Memory), "each replica", ""); refusal != nil {
		refusal.Pool = pool.Name
		return refusal.Rated(spec.Failure)
	}
	return nil
}

// Sweep has nothing to do: a head stops the replicas of a pool that is gone, and YARN those of a head that is.
func (*site) Sweep(context.Context, string, string) error { return nil }

func (s *site) Destroy(ctx context.Context, cluster string) error {
	if err := s.kill(ctx, s.tag(cluster), s.trialTag(cluster)); err != nil {
		return err
	}
	return s.dir(cluster).Remove(ctx)
}

// kill ends the applications with some tags, and waits until they have ended.
func (s *site) kill(ctx context.Context, tags ...string) error {
	return wait.Until(ctx, pollInterval/4, func() (done bool, err error) {
		found, err := s.yarn.Applications(ctx, tags...)
		found = slices.DeleteFunc(found, func(a hadoop.Application) bool { return !a.Alive() })
		for _, app := range found {
			err = errors.Join(err, s.yarn.Kill(ctx, app.ID))
		}
		return len(found) == 0, err
	})
}
