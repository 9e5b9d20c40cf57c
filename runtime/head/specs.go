package head

import (
	"maps"
	"slices"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/control"
)

// specs is the last readable version of each stored spec. A damaged record
// must never look like a deleted one.
type specs struct {
	cluster     *spec.Cluster
	pools       map[string]*spec.Pool
	autoscalers map[string]*spec.Autoscaler

	// hasWalltimes is whether the backend ends each replica after its pool's walltime.
	hasWalltimes bool

	// wanted is what they ask of the control loop.
	wanted []control.Pool
	// timeouts are parsed once, since each step gives them to each replica.
	timeouts map[string]*timeouts
	problems []spec.Problem
	// empty means that the store holds nothing of the cluster.
	empty bool
}

func missingClusterSpec(store backend.Store) spec.Problem {
	location := store.Locate(backend.Key(spec.ID{Kind: spec.KindCluster}))
	return spec.Problem{Code: spec.SpecMissing, Message: location + " is gone"}.Rated(spec.Failure)
}

// update takes in the stored specs. running is the spec that the head started with.
func (s *specs) update(stored *backend.Specs, store backend.Store, running *spec.Cluster) {
	s.problems, s.empty = nil, stored.Empty
	if !stored.Cluster.Exists() {
		s.problems = append(s.problems, missingClusterSpec(store))
	}
	s.cluster = lastGood(s, stored.Cluster, s.cluster)
	s.pools = allLastGood(s, stored.Pools, s.pools)
	s.autoscalers = allLastGood(s, stored.Autoscalers, s.autoscalers)

	s.wanted, s.timeouts = nil, map[string]*timeouts{}
	for _, name := range slices.Sorted(maps.Keys(s.pools)) {
		s.wanted = append(s.wanted, s.describe(name, running))
		if p := s.pools[name]; p != nil {
			s.timeouts[name] = &timeouts{p.DeathTimeout.Value(), p.DrainTimeout.Value()}
		}
	}
}

func lastGood[T any](s *specs, stored backend.Stored[T], earlier *T) *T {
	if stored.Damage != nil {
		s.problems = append(s.problems, *stored.Damage)
	}
	if stored.Spec != nil {
		return stored.Spec
	}
	return earlier
}

func allLastGood[T any](s *specs, stored map[string]backend.Stored[T], earlier map[string]*T) map[string]*T {
	all := map[string]*T{}
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		all[name] = lastGood(s, stored[name], earlier[name])
	}
	return all
}

func (s *specs) describe(name string, running *spec.Cluster) control.Pool {
	p := s.pools[name]
	if p == nil {
		return control.Pool{Name: name, Unreadable: true, DrainTimeout: spec.DefaultDrainTimeout.Value()}
	}
	wanted := control.Pool{
		Name: name, Revision: p.Revision(running), Replicas: p.Replicas, Deleting: p.Deleting,
		Processes: p.Processes, Threads: p.Threads, Memory: p.Memory.Bytes(),
		Resources: p.WorkerResources(), Exclusive: p.Exclusive,
		DrainTimeout: p.DrainTimeout.Value(), StartTimeout: p.StartTimeout.Value(),
	}
	if s.hasWalltimes {
		wanted.Walltime = p.OnBatch().Walltime.Value()
	}
	attempt := []any{wanted.Revision, s.cluster.AppliedAt, p.AppliedAt}
	if a := s.autoscalers[name]; a != nil {
		wanted.Autoscaler = &control.Autoscaler{
			Min: a.MinReplicas, Max: a.MaxReplicas, IdleTimeout: a.IdleTimeout.Value(), TargetDuration: a.TargetDuration.Value(),
		}
		attempt = append(attempt, a.AppliedAt)
	}
	wanted.Attempt = spec.Digest(attempt...)
	return wanted
}
