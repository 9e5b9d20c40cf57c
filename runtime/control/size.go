package control

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

const (
	// A pool grows when its data passes growAt of its memory, where workers
	// begin to spill. It shrinks only if all data then fits in shrinkAt of the
	// cluster's; the gap between the two keeps it from flapping.
	growAt   = 0.6
	shrinkAt = 0.5
)

func (s *step) resize(p *pool, size int, reason string) {
	if size != p.Size {
		s.decide(p, "", "resize", "%d to %d: %s", p.Size, size, reason)
		p.Size = size
	}
}

func (s *step) sizeByHand(p *pool) {
	p.wantedAt = nil
	switch {
	case p.Unreadable:
	case p.Deleting:
		s.resize(p, 0, "the pool is being deleted")
	case p.Replicas != nil:
		s.resize(p, *p.Replicas, "replicas is set")
	}
}

// elasticPools are in the order in which they may shrink, which leaves data
// where it is if it can, and otherwise with the plainest pool.
func (s *step) elasticPools() []*pool {
	var empty, holding []*pool
	for _, p := range s.pools {
		switch {
		case !p.elastic():
		case slices.ContainsFunc(p.replicas, func(r *replica) bool { return r.keys > 0 }):
			holding = append(holding, p)
		default:
			empty = append(empty, p)
		}
	}
	slices.SortStableFunc(holding, func(a, b *pool) int { return cmp.Compare(len(b.Resources), len(a.Resources)) })
	return append(empty, holding...)
}

func (s *step) sizeByDemand(p *pool) {
	// An orphan gives up its replicas as an autoscaler would, so that a spec
	// that was deleted by mistake costs no work.
	policy := Autoscaler{Max: spec.MaxReplicas}
	size, reason := 0, "its spec is gone"
	if !p.orphan {
		policy = *p.Autoscaler
		size, reason = s.need(p)
		size, reason = s.recentPeak(p, min(size, policy.Max), reason)
	}

	// What the pool has may be kept for these reasons, but they never grow it.
	have := p.atHand()
	keep := func(n int, why string) {
		if n = min(n, have); n > size {
			size, reason = n, why
		}
	}
	keep(p.busyReplicas(), "it keeps those that are busy")
	keep(s.replicasForData(p), "it keeps those that the data needs")
	if size < p.Size && !s.reached(p.holdUntil) {
		keep(p.Size, "a scale-down was undone just now")
	}

	if size < policy.Min {
		size, reason = policy.Min, "min_replicas"
	}
	if size > policy.Max {
		size, reason = policy.Max, "max_replicas"
	}
	s.resize(p, size, reason)
}

// atDiscretion replicas are the autoscaler's to keep: no one else has sent them away.
func (r *replica) atDiscretion() bool { return r.exit == nil || r.exit.cause == spare }

// atHand is the size that a pool can keep without asking for more.
func (p *pool) atHand() int {
	ready := func(old bool) int {
		return count(p.replicas, func(r *replica) bool { return r.ready() && r.atDiscretion() && p.superseded(r) == old })
	}
	if p.orphan {
		return ready(false) + ready(true) // it can neither start a replica nor time one out
	}
	// An old replica and its successor count as one.
	return max(p.Size, ready(false), ready(true))
}

func (p *pool) busyReplicas() int {
	return count(p.replicas, func(r *replica) bool { return r.busy && r.atDiscretion() })
}

// need is how many replicas the pool's work and data call for right now.
func (s *step) need(p *pool) (int, string) {
	need, reason := int(math.Ceil(p.share-epsilon)), spec.Count(p.tasks, "task")+" to run"
	if need > 0 && p.tasks == 0 {
		reason = "data on draining replicas needs a place"
	}
	var bytes int64
	for _, r := range p.replicas {
		bytes += r.bytes
	}
	forData := int(math.Ceil(float64(bytes) / (growAt * float64(p.Memory))))
	if p.tasks == 0 && float64(s.heldBytes) <= growAt*float64(s.allMemory) {
		// A scale-down may have crowded this pool. To grow now would only undo it.
		forData = min(forData, p.Size)
	}
	if forData > max(need, 1) {
		need, reason = forData, fmt.Sprintf("it holds %s of data", spec.FormatBytes(bytes))
	}
	if n := min(p.busyReplicas(), p.Size); n > need {
		need, reason = n, "its replicas are in use"
	}
	return need, reason
}

// recentPeak returns the largest need within the idle timeout.
func (s *step) recentPeak(p *pool, need int, reason string) (int, string) {
	if p.wantedAt == nil {
		// A new policy, or a new head, starts from the size that the pool has.
		p.wantedAt, p.wanted = map[int]time.Time{}, p.Size
	}
	if p.wanted > need {
		p.wantedAt[p.wanted] = s.now
	}
	p.wanted = need
	// Tasks that came and went between two observations are a need that is
	// already over. No later step would say so, since nothing more happens.
	if p.Size > 0 && slices.ContainsFunc(p.replicas, func(r *replica) bool { return r.active }) {
		p.wantedAt[1] = s.now
	}

	peak := need
	for size, at := range p.wantedAt {
		if size <= need || s.reached(at.Add(p.Autoscaler.IdleTimeout)) {
			delete(p.wantedAt, size)
		} else {
			peak = max(peak, size)
		}
	}
	if peak < p.Size {
		reason = fmt.Sprintf("no more were needed for %s", p.Autoscaler.IdleTimeout)
	}
	return peak, reason
}

// replicasForData is how many replicas must stay as a home for the pool's data,
// and for any that is on the move.
func (s *step) replicasForData(p *pool) int {
	keys, otherWorkers, otherMemory, each := s.movingKeys, s.refuge.workers, s.refuge.memory, p.Memory
	for _, r := range p.replicas {
		if r.exit == nil {
			keys += r.keys
			otherWorkers -= len(r.workers)
			otherMemory -= r.memory
		}
		if p.orphan {
			each = max(each, r.memory)
		}
	}
	if keys == 0 {
		return 0
	}
	missing := float64(s.heldBytes)/shrinkAt - float64(otherMemory)
	replicas := int(math.Ceil(missing / float64(max(each, 1))))
	if otherWorkers == 0 {
		return max(replicas, 1)
	}
	return max(replicas, 0)
}
