package manage

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/api"
	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// headPatience is how long a head that lives may fail to answer, as while it restarts.
const headPatience = 20 * time.Second

// Status returns the cluster's state now. A dead head is no error: it gives
// zero counts and a problem.
func (c Cluster) Status(ctx context.Context) (*spec.Status, error) {
	return c.Watch(ctx, func(*spec.Status) bool { return true })
}

// Watch passes each new status to done, until that returns true or the head is
// dead. It returns the last one, also with an error.
func (c Cluster) Watch(ctx context.Context, done func(*spec.Status) bool) (*spec.Status, error) {
	return c.watch(ctx, headPatience, done)
}

func (c Cluster) watch(ctx context.Context, patience time.Duration, done func(*spec.Status) bool) (*spec.Status, error) {
	last := &spec.Status{Cluster: c.Name}
	for heard := time.Now(); ; {
		head, err := c.Site.Head(ctx, c.Name)
		if err != nil {
			return last, fmt.Errorf("looking for the head of cluster %q: %w", c.Name, err)
		}
		if !head.Alive {
			return c.deadStatus(head), nil
		}
		err = c.follow(ctx, func(status *spec.Status) bool {
			last, heard = status, time.Now()
			return done(status)
		})
		if err == nil {
			return last, nil
		}
		silent := time.Since(heard)
		if silent >= patience && ctx.Err() == nil {
			return last, fmt.Errorf("the head of cluster %q runs but has not answered for %s: %w; "+
				"daskctl logs shows what it does, and if it hangs, kill it", c.Name, patience, err)
		}
		if err := sleep(ctx, min(time.Second, 10*time.Millisecond+silent/50)); err != nil {
			return last, err
		}
	}
}

// follow reads statuses over one connection to one head.
func (c Cluster) follow(ctx context.Context, done func(*spec.Status) bool) error {
	access, err := c.Access(ctx)
	if err != nil {
		return err
	}
	identity, err := pki.NewIdentity(access.Bundle)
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

func (c Cluster) deadStatus(head backend.Head) *spec.Status {
	problem := head.Cause
	problem.Message = fmt.Sprintf("the head of cluster %q is dead: %s", c.Name, problem.Message)
	return &spec.Status{Cluster: c.Name, Problems: []spec.Problem{problem.Rated(spec.Failure)}}
}

// Snapshot is a cluster's specs and status at about one time.
type Snapshot struct {
	Specs  *backend.Specs
	Status *spec.Status
}

// Snapshot takes the same few backend calls however many pools there are.
func (c Cluster) Snapshot(ctx context.Context) (Snapshot, error) {
	specs, err := c.Specs(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	if specs.Empty {
		missing := spec.Problem{Code: spec.ClusterMissing, Message: Missing(c.ID()).Error()}
		return Snapshot{specs, &spec.Status{Cluster: c.Name, Problems: []spec.Problem{missing.Rated(spec.Failure)}}}, nil
	}
	status, err := c.Status(ctx)
	return Snapshot{specs, status}, err
}

// PoolProblems are a pool's own, or with the head dead, that.
func PoolProblems(status *spec.Status, pool string) []spec.Problem {
	if !status.Running {
		return status.Problems
	}
	return spec.OfPool(status.Problems, pool)
}
