package manage

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/api"
	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/progress"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

// headPatience is how long a head that lives may fail to answer, as while it restarts.
const headPatience = 20 * time.Second

const forever = time.Duration(math.MaxInt64)

// Status returns the cluster's state now. A head that is dead or waits for a
// place is no error: it gives zero counts and a problem.
func (c Cluster) Status(ctx context.Context) (*spec.Status, error) {
	return c.watch(ctx, headPatience, headPatience, anyStatus)
}

func anyStatus(*spec.Status) bool { return true }

// Watch passes each new status to done, until that returns true or the head is
// dead. It returns the last one, also with an error.
func (c Cluster) Watch(ctx context.Context, done func(*spec.Status) bool) (*spec.Status, error) {
	return c.watch(ctx, headPatience, forever, done)
}

// Await is Watch for what may take long. Meanwhile it tells how one pool stands, or with no name the cluster.
func (c Cluster) Await(ctx context.Context, what, pool string, done func(*spec.Status) bool) (*spec.Status, error) {
	waiting := progress.For("%s", what)
	defer waiting.End()
	return c.Watch(ctx, func(status *spec.Status) bool {
		waiting.Note("%s", standing(status, pool))
		return done(status)
	})
}

// standing gives counts, unless problems say more.
func standing(status *spec.Status, pool string) string {
	var parts []string
	problems, p := status.Problems, status.Pool(pool)
	if pool == "" {
		parts = []string{spec.Count(status.Workers, "worker") + " and " + spec.Count(status.RunningTasks+status.WaitingTasks, "task")}
	} else if problems = spec.OfPool(problems, pool); len(problems) == 0 {
		parts = []string{fmt.Sprintf("%d of %s ready, %d draining and %d outdated", p.Ready, spec.Count(p.Desired, "replica"), p.Draining, p.Outdated)}
	}
	for _, problem := range problems[:min(len(problems), shownIncidents)] {
		parts = append(parts, problem.Message)
	}
	return strings.Join(parts, "; ")
}

// watch gives a head that runs patience to answer, and one that is pending pendingPatience to run.
func (c Cluster) watch(ctx context.Context, patience, pendingPatience time.Duration, done func(*spec.Status) bool) (*spec.Status, error) {
	last := &spec.Status{Cluster: c.Name}
	waiting := progress.For("the head of cluster %q", c.Name)
	defer waiting.End()
	for heard, pending := time.Now(), time.Now(); ; {
		head, err := c.Site.Head(ctx, c.Name)
		if err != nil {
			return last, fmt.Errorf("looking for the head of cluster %q: %w", c.Name, err)
		}
		if !head.Alive {
			return c.headless(head.Cause, "is dead", spec.Failure), nil
		}
		// A backend's word lags, so even a head that it calls pending is tried.
		err = c.follow(ctx, func(status *spec.Status) bool {
			waiting.End()
			last, heard, head.Pending = status, time.Now(), false
			return done(status)
		})
		if err == nil {
			return last, nil
		}
		if errors.Is(err, backend.ErrForbidden) {
			return last, err
		}
		silent := time.Since(heard)
		if waiting.Note("%v", err); head.Pending {
			waiting.Note("%s", head.Cause.Message)
			if last, pending = c.headless(head.Cause, "does not run yet", spec.Waiting), time.Now(); silent >= pendingPatience {
				return last, nil
			}
		} else if min(silent, time.Since(pending)) >= patience && ctx.Err() == nil {
			return last, fmt.Errorf("the head of cluster %q runs but has not answered for %s: %w; "+
				"daskctl logs shows what it does, and if it hangs, kill it", c.Name, patience, err)
		}
		if !wait.For(ctx, min(time.Second, 20*time.Millisecond+silent/40)) {
			return last, ctx.Err()
		}
	}
}

// follow reads statuses over one connection to one head.
func (c Cluster) follow(ctx context.Context, done func(*spec.Status) bool) error {
	viewer, err := backend.LoadSecret[pki.Bundle](ctx, c.store(), backend.ViewerSecret)
	if err != nil {
		return err
	}
	identity, err := pki.NewIdentity(*viewer)
	if err != nil {
		return err
	}
	client := api.NewClient(identity, func(ctx context.Context) (net.Conn, error) { return c.Site.DialHead(ctx, c.Name) })
	defer client.Close()
	for after := uint64(0); ; {
		status, err := client.Status(ctx, after)
		if err != nil || done(status) {
			return err
		}
		after = status.Sequence
	}
}

// DialAsClient connects to the head with the client certificate as it is now, so it follows a renewal or a new CA.
func (c Cluster) DialAsClient(ctx context.Context) (net.Conn, error) {
	access, err := c.Access(ctx)
	if err != nil {
		return nil, err
	}
	identity, err := pki.NewIdentity(access.Bundle)
	if err != nil {
		return nil, err
	}
	socket, err := c.Site.DialHead(ctx, c.Name)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(socket, identity.Dialer(pki.Head))
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return conn, nil
}

func (c Cluster) headless(problem spec.Problem, state string, severity spec.Severity) *spec.Status {
	problem.Message = fmt.Sprintf("the head of cluster %q %s: %s", c.Name, state, problem.Message)
	return &spec.Status{Cluster: c.Name, Problems: []spec.Problem{problem.Rated(severity)}}
}

// PoolProblems are a pool's own, or with the head dead, that.
func PoolProblems(status *spec.Status, pool string) []spec.Problem {
	if !status.Running {
		return status.Problems
	}
	return spec.OfPool(status.Problems, pool)
}
