package manage

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func (c Cluster) admitPool(wanted *spec.Pool) admission {
	return func(specs *backend.Specs) error {
		if specs.Empty {
			return Missing(c.ID())
		}
		if wanted.Replicas != nil && specs.Autoscalers[wanted.Name].Exists() {
			return fmt.Errorf("pool %q has an autoscaler, so replicas cannot be set; leave replicas out, or remove the dask_autoscaler", wanted.Name)
		}
		return nil
	}
}

// CreatePool stores a pool and waits for its replicas.
func (c Cluster) CreatePool(ctx context.Context, wanted *spec.Pool) (Outcome, error) {
	before, err := c.glance(ctx)
	if err != nil {
		return Outcome{}, err
	}
	if err := c.checkPool(ctx, wanted, before); err != nil {
		return Outcome{}, err
	}
	// Replicas that apply waits for are their own probe.
	if wanted.Replicas == nil || *wanted.Replicas == 0 || !wanted.WaitForReady {
		if err := c.probePool(ctx, wanted, before); err != nil {
			return Outcome{}, err
		}
	}
	id := c.ID().PoolID(wanted.Name)
	outfit := func(ctx context.Context) error { return c.outfitter().OutfitPool(ctx, c.Name, wanted) }
	return c.createAndWait(ctx, id, wanted, c.admitPool(wanted), before.Status, outfit, func(ctx context.Context) error {
		_, err := c.DeletePool(ctx, wanted.Name)
		return err
	})
}

// createAndWait undoes a create that failed on bad input. Any other failure
// leaves the object in place, so that its status and logs can be read.
func (c Cluster) createAndWait(
	ctx context.Context, id spec.ID, wanted spec.Spec, admit admission, before *spec.Status, outfit, undo func(context.Context) error,
) (Outcome, error) {
	release, err := c.claim(ctx, id, wanted, admit)
	if err != nil {
		return Outcome{}, err
	}
	var outcome Outcome
	if err = outfit(ctx); err == nil {
		outcome, err = c.awaitPool(ctx, id.Pool, before)
	}
	release()

	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	if problem, ok := errors.AsType[spec.Problem](err); !outcome.Stored || ok && spec.Advices[problem.Code].Permanent {
		undoErr := undo(ctx)
		return Outcome{Stored: undoErr != nil}, errors.Join(err, undoErr)
	}
	// An autoscaler or a size may follow in the same apply.
	outcome.Warnings = slices.DeleteFunc(outcome.Warnings, func(p spec.Problem) bool { return p.Code == spec.PoolSizeZero })
	return outcome, errors.Join(err, c.confirm(ctx, id))
}

// UpdatePool stores a pool's new spec, which also ends any backoff, and waits for its replicas.
func (c Cluster) UpdatePool(ctx context.Context, wanted *spec.Pool) (Outcome, error) {
	before, err := c.glance(ctx)
	if err != nil {
		return Outcome{}, err
	}
	if err := c.checkPool(ctx, wanted, before); err != nil {
		return Outcome{}, err
	}
	if stored := before.Specs.Pools[wanted.Name].Spec; stored == nil || !reflect.DeepEqual(stored.Software, wanted.Software) {
		if err := c.probePool(ctx, wanted, before); err != nil {
			return Outcome{}, err
		}
	}
	// Nodes come before the spec, so that a roll never asks for pods that can have none.
	if err := c.outfitter().OutfitPool(ctx, c.Name, wanted); err != nil {
		return Outcome{}, err
	}
	if err := c.apply(ctx, c.ID().PoolID(wanted.Name), wanted, c.admitPool(wanted)); err != nil {
		return Outcome{}, err
	}
	outcome, err := c.awaitPool(ctx, wanted.Name, before.Status)
	if err != nil || ctx.Err() != nil {
		return outcome, err
	}
	status, err := c.Status(ctx)
	if err == nil && status.Running && status.Pool(wanted.Name).Outdated == 0 {
		err = c.outfitter().TidyPool(ctx, c.Name, wanted)
	}
	return outcome, err
}

// checkPool refuses a pool whose replicas the backend would not take, before it can replace one that works.
func (c Cluster) checkPool(ctx context.Context, wanted *spec.Pool, cluster Snapshot) error {
	if checker, able := c.Site.(backend.PoolChecker); able && !cluster.Specs.Empty {
		return checker.CheckPool(ctx, c.Name, wanted)
	}
	return nil
}

// probePool refuses software of a pool's own that can never work. Failures
// that may pass are left to the control loop.
func (c Cluster) probePool(ctx context.Context, wanted *spec.Pool, cluster Snapshot) error {
	base := cluster.Specs.Cluster.Spec
	if !wanted.HasOwnDask() || base == nil || !cluster.Status.Running {
		return nil
	}
	versions, err := c.probe(ctx, wanted.Over(base.Software), false)
	if mismatch := versions.Mismatch(cluster.Status.Versions); versions != (spec.Versions{}) && mismatch != nil {
		err = *mismatch
	}
	if problem, ok := errors.AsType[spec.Problem](err); ok && spec.Advices[problem.Code].Permanent {
		problem.Pool = wanted.Name
		return problem.Rated(spec.Failure)
	}
	return nil
}

// Scale sets a pool's replicas, and returns without waiting for them.
func (c Cluster) Scale(ctx context.Context, pool string, replicas int) error {
	id := c.ID().PoolID(pool)
	return c.edit(ctx, id, func(specs *backend.Specs) (spec.Spec, error) {
		stored := specs.Pools[pool]
		switch {
		case stored.Damage != nil:
			return nil, *stored.Damage
		case stored.Spec == nil || stored.Spec.Deleting:
			return nil, Missing(id)
		}
		stored.Spec.Replicas = &replicas
		return stored.Spec, c.admitPool(stored.Spec)(specs)
	})
}

// DeletePool drains a pool and removes it. With the head dead there is nothing to drain.
func (c Cluster) DeletePool(ctx context.Context, name string) (Outcome, error) {
	id := c.ID().PoolID(name)
	before, err := c.glance(ctx)
	if err != nil || before.Specs.Empty {
		return Outcome{}, err
	}
	if err := c.editMeta(ctx, id, func(m *spec.Meta) { m.Deleting = true }); err != nil {
		return Outcome{}, err
	}
	var outcome Outcome
	if before.Status.Running && before.Specs.Pools[name].Spec != nil {
		status, err := c.Await(ctx, fmt.Sprintf("pool %q to drain", name), name, func(status *spec.Status) bool {
			return len(status.Pool(name).Replicas) == 0
		})
		if err != nil && ctx.Err() != nil {
			err = cutShort(ctx, fmt.Sprintf("%s of pool %q to drain", spec.Count(len(status.Pool(name).Replicas), "replica"), name))
		}
		if outcome.Warnings = incidentsSince(before.Status, status, name); err != nil {
			return outcome, err
		}
	}
	// The pool's record goes last, so that a delete that is cut short is found again.
	if err := errors.Join(c.Site.Sweep(ctx, c.Name, name), c.remove(ctx, id.AutoscalerID())); err != nil {
		return outcome, err
	}
	return outcome, c.remove(ctx, id)
}
