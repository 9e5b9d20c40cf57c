package manage

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/progress"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// queuePatience is how long a restart waits for replicas that must be placed anew, as they all must in a new application on YARN.
const queuePatience = 15 * time.Second

func admitAlways(*backend.Specs) error { return nil }

// Create stores a cluster and starts its head. If that fails, nothing is left.
// runtime is the daskd that the caller can deliver.
func (c Cluster) Create(ctx context.Context, wanted *spec.Cluster, runtime backend.Runtime) (Outcome, error) {
	// Pools mean that only the cluster's own record was lost, and they are not this create's to remove.
	var hasPools bool
	var release func()
	err := c.Site.Prepare(ctx, c.Name)
	if err == nil {
		release, err = c.claim(ctx, c.ID(), wanted, func(specs *backend.Specs) error {
			hasPools = len(specs.Pools) > 0
			return nil
		})
	}
	if err != nil {
		return Outcome{}, errors.Join(err, c.undoPrepare(ctx, wanted))
	}
	var warnings []spec.Problem
	if err = c.outfitter().Outfit(ctx, wanted); err == nil {
		err = c.startHead(ctx, wanted, runtime)
	}
	if problem, ok := errors.AsType[spec.Problem](err); ok && problem.Code == spec.HeadPending && wanted.OnBatch().HeadJob != nil {
		// As for a pool, an error would lose the job its place in the queue.
		warnings, err = []spec.Problem{problem}, nil
	} else if err == nil {
		warnings, err = c.awaitAddress(ctx, wanted)
	}
	release()

	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	if err == nil {
		return Outcome{Stored: true, Warnings: warnings}, c.confirm(ctx, c.ID())
	}
	if hasPools {
		return Outcome{}, err
	}
	undo := c.Site.Destroy(ctx, c.Name)
	return Outcome{Stored: undo != nil}, errors.Join(err, undo)
}

// undoPrepare removes a place that holds nothing, or only the record of a create that failed to hear of its own write.
func (c Cluster) undoPrepare(ctx context.Context, wanted *spec.Cluster) error {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	specs, err := c.Specs(ctx)
	if err != nil {
		return nil // the create has failed of the same cause
	}
	if stored := specs.Cluster.Spec; specs.Empty || stored != nil && len(specs.Pools) == 0 && stored.AppliedAt.Equal(wanted.AppliedAt) && !stored.CreateBeat.IsZero() {
		return c.Site.Destroy(ctx, c.Name)
	}
	return nil
}

func (c Cluster) startHead(ctx context.Context, wanted *spec.Cluster, runtime backend.Runtime) error {
	if wanted.RuntimeVersion != runtime.Version {
		runtime = backend.Runtime{Version: wanted.RuntimeVersion}
	}
	if err := c.Site.StartHead(ctx, wanted, runtime); err != nil {
		return err
	}
	status, err := c.watch(ctx, forever, forever, anyStatus)
	switch {
	case err != nil && ctx.Err() != nil:
		if len(status.Problems) > 0 {
			return fmt.Errorf("%w\n%w", cutShort(ctx, "the head to start"), status.Problems[0])
		}
		return fmt.Errorf("%w%s", cutShort(ctx, "the head to start"), c.headLogTail(ctx))
	case err != nil:
		return err
	case !status.Running:
		return status.Problems[0]
	}
	return nil
}

// headLogTail ends an error, since the log goes with a create that fails.
func (c Cluster) headLogTail(ctx context.Context) string {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	var tail strings.Builder
	if c.Site.Logs(ctx, c.ID(), backend.LogQuery{Tail: 20}, &tail) != nil || tail.Len() == 0 {
		return ""
	}
	return "\nLog tail:\n" + tail.String()
}

// Update stores a cluster's new spec, and restarts the head if it is dead or cannot follow otherwise.
func (c Cluster) Update(ctx context.Context, wanted *spec.Cluster, runtime backend.Runtime) (Outcome, error) {
	before, err := c.glance(ctx)
	if err != nil {
		return Outcome{}, err
	}
	if before.Specs.Empty {
		return Outcome{}, Missing(c.ID())
	}
	restart := before.Status.Revision != wanted.Revision() ||
		slices.ContainsFunc(before.Status.Problems, func(p spec.Problem) bool { return p.Code == spec.HeadOutdated })
	if restart && before.Status.Running {
		if stored := before.Specs.Cluster.Spec; stored == nil || !reflect.DeepEqual(stored.Software, wanted.Software) {
			// A head that works must not make way for one that cannot start.
			if _, err := c.probe(ctx, wanted.Software, true); err != nil {
				return Outcome{}, err
			}
		}
		if checker, able := c.Site.(backend.HeadChecker); able {
			trial := progress.For("a trial of the new settings of cluster %q", c.Name)
			err := checker.CheckHead(ctx, wanted)
			if trial.End(); err != nil {
				return Outcome{}, err
			}
		}
		if err := c.awaitIdle(ctx); err != nil {
			return Outcome{}, err
		}
	}
	if err := c.apply(ctx, c.ID(), wanted, admitAlways); err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{Stored: true}
	if err := c.outfitter().Outfit(ctx, wanted); err != nil {
		return outcome, err
	}
	if !restart {
		_, err = c.Status(ctx) // has the head read the new spec
	} else if err = c.startHead(ctx, wanted, runtime); err == nil {
		outcome, err = c.awaitRejoin(ctx, before.Specs)
	}
	if err != nil {
		return outcome, err
	}
	warnings, err := c.awaitAddress(ctx, wanted)
	outcome.Warnings = append(outcome.Warnings, warnings...)
	return outcome, err
}

// probe returns zero versions on a backend that cannot try an interpreter.
func (c Cluster) probe(ctx context.Context, software spec.Software, scheduler bool) (spec.Versions, error) {
	if prober, able := c.Site.(backend.Prober); able {
		return prober.Probe(ctx, c.Name, software, scheduler)
	}
	return spec.Versions{}, nil
}

func (c Cluster) awaitIdle(ctx context.Context) error {
	status, err := c.Await(ctx, fmt.Sprintf("cluster %q to be idle", c.Name), "", func(status *spec.Status) bool {
		// Work that waits for replicas which will never come must not block the change that mends them.
		coming := slices.ContainsFunc(status.Problems, func(p spec.Problem) bool { return p.Severity == spec.Waiting })
		return status.RunningTasks == 0 && (status.WaitingTasks == 0 || !coming)
	})
	if err != nil && ctx.Err() != nil {
		return cutShort(ctx, fmt.Sprintf("cluster %q to be idle: it has %s, which restarting the head would lose, so nothing was changed",
			c.Name, spec.Count(status.RunningTasks+status.WaitingTasks, "task")))
	}
	return err
}

// awaitRejoin waits for the replicas that a restart set going. A pool that now
// fails gives only a warning, since the same apply may be about to change it.
func (c Cluster) awaitRejoin(ctx context.Context, specs *backend.Specs) (Outcome, error) {
	began := time.Now()
	status, err := c.Await(ctx, fmt.Sprintf("the replicas of cluster %q to rejoin", c.Name), "", func(status *spec.Status) bool {
		return !slices.ContainsFunc(status.Pools, func(pool spec.PoolStatus) bool {
			stored, problems := specs.Pools[pool.Name].Spec, spec.OfPool(status.Problems, pool.Name)
			queued := pool.Starting == 0 && time.Since(began) > queuePatience &&
				slices.ContainsFunc(problems, func(p spec.Problem) bool { return p.Code == spec.ReplicasPending })
			return stored != nil && stored.WaitForReady && !stored.Deleting &&
				spec.FirstFailure(problems) == nil && !queued && (pool.Ready < pool.Desired || pool.Outdated > 0)
		})
	})
	if err == nil && !status.Running {
		err = status.Problems[0]
	}
	if ctx.Err() != nil {
		err = nil
	}
	warnings := slices.DeleteFunc(slices.Clone(status.Problems), func(p spec.Problem) bool {
		return p.Pool == "" || p.Code == spec.PoolSizeZero
	})
	return Outcome{Stored: true, Warnings: warnings}, err
}

// Destroy removes the cluster, with any pools that it still has. It needs no head.
func (c Cluster) Destroy(ctx context.Context) error { return c.Site.Destroy(ctx, c.Name) }
