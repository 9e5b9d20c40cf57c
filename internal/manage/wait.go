package manage

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// shownIncidents keeps an apply's warnings readable when many replicas fail alike.
const shownIncidents = 5

// awaitPool waits until a pool follows its stored specs. A failure ends the
// wait with an error. A timeout or an interrupt ends it with a warning, since
// an error would taint the pool and lose its place in a queue.
func (c Cluster) awaitPool(ctx context.Context, name string, before *spec.Status) (Outcome, error) {
	outcome := Outcome{Stored: true}
	reading, cancel := cleanupContext(ctx)
	defer cancel()
	specs, err := c.Specs(reading)
	if err != nil {
		return outcome, err
	}
	pool, autoscaler := specs.Pools[name].Spec, specs.Autoscalers[name].Spec
	if pool == nil {
		return outcome, Missing(c.ID().PoolID(name))
	}

	status, err := c.awaitOrFailure(ctx, name, func(p spec.PoolStatus) bool { return !pool.WaitForReady || settled(p, autoscaler) })
	if err != nil && ctx.Err() == nil {
		return outcome, err
	}
	problems := PoolProblems(status, name)
	if failure := spec.FirstFailure(problems); failure != nil {
		return outcome, *failure
	}
	if err == nil {
		problems = slices.DeleteFunc(problems, func(p spec.Problem) bool {
			return p.Code == spec.ReplicasStarting || p.Code == spec.PoolSizeZero && pool.Replicas == nil
		})
	} else if len(problems) == 0 {
		p := status.Pool(name)
		problems = []spec.Problem{spec.Problem{
			Code: spec.ReplicasChanging, Pool: name,
			Message: fmt.Sprintf("apply stopped waiting with %d of %d replicas ready, %d outdated and %d draining",
				p.Ready, p.Desired, p.Outdated, p.Draining),
		}.Rated(spec.Waiting)}
	}
	outcome.Warnings = slices.Concat(problems, incidentsSince(before, status, name))
	return outcome, nil
}

// AwaitSize waits until a pool has the replicas that it wants, or fails.
func (c Cluster) AwaitSize(ctx context.Context, name string) error {
	status, err := c.awaitOrFailure(ctx, name, func(p spec.PoolStatus) bool { return settled(p, nil) })
	if failure := spec.FirstFailure(PoolProblems(status, name)); failure != nil {
		return *failure
	}
	if err != nil && ctx.Err() != nil {
		return cutShort(ctx, fmt.Sprintf("pool %q, and the head goes on with it: %s", name, standing(status, name)))
	}
	return err
}

// awaitOrFailure waits until a pool is done, or has a problem that fails an apply.
func (c Cluster) awaitOrFailure(ctx context.Context, name string, done func(spec.PoolStatus) bool) (*spec.Status, error) {
	return c.Await(ctx, fmt.Sprintf("pool %q", name), name, func(status *spec.Status) bool {
		return done(status.Pool(name)) || spec.FirstFailure(spec.OfPool(status.Problems, name)) != nil
	})
}

func settled(pool spec.PoolStatus, autoscaler *spec.Autoscaler) bool {
	if pool.Outdated > 0 {
		return false
	}
	// Renewal goes on for as long as the pool does.
	lasting := slices.DeleteFunc(slices.Clone(pool.Replicas), func(r spec.ReplicaStatus) bool { return r.Expiring })
	if autoscaler == nil {
		return pool.Ready >= pool.Desired && !slices.ContainsFunc(lasting, func(r spec.ReplicaStatus) bool { return r.State == spec.Draining })
	}
	// Apply must not wait for whatever size the work calls for: one replica shows that they start.
	return pool.Ready >= max(autoscaler.MinReplicas, min(pool.Desired, 1)) && len(lasting) <= autoscaler.MaxReplicas
}

// incidentsSince returns a pool's incidents that are new in after.
func incidentsSince(before, after *spec.Status, pool string) []spec.Problem {
	var seen time.Time
	if n := len(before.Incidents); n > 0 {
		seen = before.Incidents[n-1].Since
	}
	incidents := slices.DeleteFunc(spec.OfPool(after.Incidents, pool), func(p spec.Problem) bool { return !p.Since.After(seen) })
	return incidents[:min(len(incidents), shownIncidents)]
}
