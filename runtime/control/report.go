package control

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func (s *step) problem(severity spec.Severity, problem spec.Problem) {
	s.out.Problems = append(s.out.Problems, problem.Rated(severity))
}

// report describes each pool, and explains each one that is short.
func (s *step) report() {
	for _, p := range s.pools {
		status := s.describe(p)
		if p.orphan && len(p.replicas) == 0 {
			continue
		}
		s.out.Pools = append(s.out.Pools, status)
		s.explain(p)
	}
	if len(s.out.Pools) == 0 {
		s.problem(spec.Warning, spec.Problem{Code: spec.NoPools, Message: "the cluster has no pool, so it will never have a worker"})
	}

	earlier := s.problemSince
	s.problemSince = map[string]time.Time{}
	for i := range s.out.Problems {
		problem := &s.out.Problems[i]
		problem.Since = cmp.Or(earlier[problem.Summary()], s.now)
		s.problemSince[problem.Summary()] = problem.Since
	}
}

func (p *pool) sizing() string {
	switch {
	case p.Deleting || p.orphan:
		return "deleting"
	case p.elastic():
		return "autoscaled"
	case p.Replicas != nil:
		return "fixed"
	default:
		return "kept"
	}
}

func (s *step) describe(p *pool) spec.PoolStatus {
	status := spec.PoolStatus{Name: p.Name, Sizing: p.sizing(), Desired: p.Size}
	status.Replicas = slices.Grow(status.Replicas, len(p.replicas))
	for _, r := range p.replicas {
		row := spec.ReplicaStatus{Name: r.Name, Workers: len(r.workers), Outdated: p.outdated(r), Expiring: r.expiring}
		switch {
		case r.exit != nil:
			row.State, row.Reason = spec.Draining, r.exit.reason
			status.Draining++
		case r.Phase == spec.Queued:
			row.State, row.Reason = spec.Pending, r.Reason
			status.Pending++
		case r.ready():
			row.State = spec.Ready
			status.Ready++
		default:
			row.State = spec.Starting
			status.Starting++
		}
		if row.Outdated {
			status.Outdated++
		}
		if row.State != r.state {
			r.state, r.stateSince = row.State, s.now
		}
		row.Since = r.stateSince
		status.Replicas = append(status.Replicas, row)
		for _, w := range r.workers {
			status.Add(w.WorkerStatus)
		}
	}
	return status
}

func (s *step) explain(p *pool) {
	current, old := p.staying()
	renewed := count(current, (*replica).ready)
	// Until its drain, an expiring replica serves like any other.
	current = append(current, slices.DeleteFunc(slices.Clone(old), p.outdated)...)
	old = slices.DeleteFunc(old, func(r *replica) bool { return !p.outdated(r) })
	ready := count(current, (*replica).ready)
	short := fmt.Sprintf("%d of %s ready", ready, spec.Count(p.Size, "replica"))
	if len(old) > 0 {
		short = fmt.Sprintf("%d of %s ready, beside %d outdated", ready, spec.Count(p.Size, "new replica"), len(old))
	}
	if ready > renewed {
		short += fmt.Sprintf(" (%d near the walltime)", ready-renewed)
	}
	first := func(match func(*replica) bool) *replica {
		if i := slices.IndexFunc(current, match); i >= 0 {
			return current[i]
		}
		return nil
	}
	crashing := first(func(r *replica) bool { return r.Failure != nil })
	queued := first(func(r *replica) bool { return r.Phase == spec.Queued && r.Reason != "" })
	heldUp := first(func(r *replica) bool { return !r.ready() && r.Reason != "" })

	severity, problem := spec.Waiting, spec.Problem{}
	switch {
	case p.Unreadable || p.Deleting:
		return
	case p.orphan:
		severity, problem = spec.Warning, spec.Problem{
			Code: spec.SpecMissing, Message: "the pool has replicas but no stored spec; they go once they are idle and their data has moved",
		}
	case p.Size == 0 && !p.elastic():
		severity, problem = spec.Warning, spec.Problem{
			Code: spec.PoolSizeZero, Message: "the pool has size 0 and no autoscaler, so it will never have a worker",
		}
	case crashing != nil:
		severity, problem = spec.Failure, crashing.own(*crashing.Failure)
	case renewed >= p.Size, ready >= p.Size && p.Backoff.Last == nil:
		return
	case p.Backoff.Last != nil:
		severity, problem = spec.Warning, *p.Backoff.Last
		if p.failing {
			severity = spec.Failure
		}
		problem.Message = short + ": " + problem.Message
	case queued != nil:
		problem = spec.Problem{Code: spec.ReplicasPending, Replica: queued.Name, Message: short + "; the backend says: " + queued.Reason}
		if len(old) == 1 && old[0].inUse && s.refuge.workers <= len(old[0].workers) {
			problem.Message += fmt.Sprintf("; outdated replica %s keeps its place until its work and data are released", old[0].Name)
		}
	case heldUp != nil:
		problem = spec.Problem{Code: spec.ReplicasStarting, Replica: heldUp.Name, Message: short + "; the backend says: " + heldUp.Reason}
	default:
		problem = spec.Problem{Code: spec.ReplicasStarting, Message: short + "; more are on their way"}
	}
	problem.Pool = p.Name
	s.problem(severity, problem)
}
