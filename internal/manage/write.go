package manage

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

const (
	swapAttempts = 10
	// A create shows that it lives by its beat. That tells one that
	// was cut short from one that is under way under the same name.
	beatPatience = 6 * time.Second
	beatInterval = 2 * time.Second
)

// errUnchanged tells edit that there is nothing to write.
var errUnchanged = errors.New("unchanged")

// edit replaces one record with what change returns, or deletes it for nil.
// It starts over if someone else changes that record meanwhile.
func (c Cluster) edit(ctx context.Context, id spec.ID, change func(*backend.Specs) (spec.Spec, error)) (err error) {
	for range swapAttempts {
		if err = c.tryEdit(ctx, id, change); !errors.Is(err, backend.ErrConflict) {
			break
		}
	}
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}

func (c Cluster) tryEdit(ctx context.Context, id spec.ID, change func(*backend.Specs) (spec.Spec, error)) error {
	specs, err := c.Specs(ctx)
	if err != nil {
		return err
	}
	stored := specs.Find(id)
	if stored.Damage != nil && stored.Damage.Code == spec.SpecTooNew {
		return *stored.Damage
	}
	changed, err := change(specs)
	switch {
	case err != nil:
		return err
	case changed == nil && stored.Version == "":
		return nil
	case changed == nil:
		return c.store().Delete(ctx, backend.Key(id), stored.Version)
	}
	data, err := spec.Encode(changed)
	if err == nil {
		_, err = c.store().Put(ctx, backend.Key(id), data, stored.Version)
	}
	return err
}

func (c Cluster) remove(ctx context.Context, id spec.ID) error {
	return c.edit(ctx, id, func(*backend.Specs) (spec.Spec, error) { return nil, nil })
}

// editMeta changes only the Meta of a record, if it is there and readable.
func (c Cluster) editMeta(ctx context.Context, id spec.ID, change func(*spec.Meta)) error {
	return c.edit(ctx, id, func(specs *backend.Specs) (spec.Spec, error) {
		stored := specs.Find(id).Spec
		if stored == nil {
			return nil, errUnchanged
		}
		change(stored.Metadata())
		return stored, nil
	})
}

// admission says whether a spec may be stored beside the others.
type admission func(*backend.Specs) error

// apply stores a spec over whatever is there.
func (c Cluster) apply(ctx context.Context, id spec.ID, wanted spec.Spec, admit admission) error {
	return c.edit(ctx, id, func(specs *backend.Specs) (spec.Spec, error) {
		*wanted.Metadata() = spec.Meta{AppliedAt: time.Now().UTC()}
		return wanted, admit(specs)
	})
}

var resourceTypes = map[spec.Kind]string{
	spec.KindCluster: "dask_cluster", spec.KindPool: "dask_worker_pool", spec.KindAutoscaler: "dask_autoscaler",
}

// claim stores a new spec, and keeps its beat going until release is called.
func (c Cluster) claim(ctx context.Context, id spec.ID, wanted spec.Spec, admit admission) (release func(), err error) {
	errUnderWay := errors.New("another create is under way")
	var other spec.BeatWatch
	for {
		err = c.edit(ctx, id, func(specs *backend.Specs) (spec.Spec, error) {
			now := time.Now().UTC()
			if stored := specs.Find(id); stored.Version != "" {
				if stored.Spec == nil || stored.Spec.Metadata().CreateBeat.IsZero() {
					return nil, inUse(id)
				}
				if !other.Lapsed(stored.Spec.Metadata().CreateBeat, time.Now(), beatPatience) {
					return nil, errUnderWay
				}
			}
			*wanted.Metadata() = spec.Meta{AppliedAt: now, CreateBeat: now}
			return wanted, admit(specs)
		})
		if !errors.Is(err, errUnderWay) {
			break
		}
		if !wait.For(ctx, beatInterval/10) {
			return nil, cutShort(ctx, "another create of "+id.Describe())
		}
	}
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithCancel(ctx)
	var beating sync.WaitGroup
	beating.Go(func() {
		for wait.For(ctx, beatInterval) {
			// A beat that fails is tried again before anyone gives up on it.
			_ = c.editMeta(ctx, id, func(m *spec.Meta) { m.CreateBeat = time.Now().UTC() })
		}
	})
	return func() { cancel(); beating.Wait() }, nil
}

// confirm marks a create as finished, after which the name is in use.
func (c Cluster) confirm(ctx context.Context, id spec.ID) error {
	return c.editMeta(ctx, id, func(m *spec.Meta) { m.CreateBeat = time.Time{} })
}

func inUse(id spec.ID) error {
	other := "Choose another name"
	if id.Kind == spec.KindAutoscaler {
		other = "A pool has at most one. Remove this one"
	}
	return fmt.Errorf("%s already exists. %s, or take it over with:\n  terraform import %s.NAME '%s'\n"+
		"If this is a replacement under create_before_destroy, the two cannot share a name: use terraform untaint, or turn that off for one apply",
		id.Describe(), other, resourceTypes[id.Kind], id)
}
