package control

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

const (
	// rollPatience is how long a successor may queue before an old replica makes room.
	rollPatience = 15 * time.Second
	// rejoinGrace is how long a replica that lost its workers is taken to be on its way back.
	rejoinGrace = 30 * time.Second
)

// reconcile starts and drains replicas until the pool has its size, all current.
func (s *step) reconcile(p *pool) {
	s.recallCostly(p)
	if p.Unreadable {
		return
	}
	s.recallNeeded(p)
	s.shed(p)
	s.roll(p)
	s.grow(p)
	s.giveWay(p)
}

// recallCostly undoes an autoscaler's drains that would cost work or data.
func (s *step) recallCostly(p *pool) {
	for _, r := range p.replicas {
		switch {
		case r.exit == nil || r.exit.cause != spare || !r.exit.undoable():
		case r.busy:
			s.stay(p, r, "it has work after all")
		case r.keys > 0 && s.refuge.workers == 0:
			s.stay(p, r, "its data has nowhere to go")
		case s.reached(r.exit.since.Add(max(p.DrainTimeout, sparePatience))):
			s.stay(p, r, "its data could not be moved in time")
			p.holdUntil = s.now.Add(sparePatience)
		}
	}
}

// recallNeeded undoes drains in a pool that is short: that is quicker than a new start.
func (s *step) recallNeeded(p *pool) {
	current, _ := p.staying()
	short := p.Size - len(current)
	for _, r := range p.replicas {
		if short > 0 && r.exit != nil && r.exit.undoable() && !p.superseded(r) {
			s.stay(p, r, "it is needed again")
			short--
		}
	}
}

// shed removes the current replicas that the pool has too many of.
func (s *step) shed(p *pool) {
	current, _ := p.staying()
	staying := len(current)
	if staying <= p.Size {
		return
	}
	for _, r := range cheapestFirst(current) {
		switch {
		case staying <= p.Size:
			return
		case !p.elastic() || !p.orphan && staying > p.Autoscaler.Max:
			s.leave(p, r, unwanted, fmt.Sprintf("the pool has %d and wants %d", staying, p.Size))
		case s.canSpare(p, r):
			s.leave(p, r, spare, fmt.Sprintf("it is idle, and the pool has %d and wants %d", staying, p.Size))
		default:
			continue
		}
		staying--
	}
}

// canSpare reports whether a replica can go at no cost to anyone's work.
func (s *step) canSpare(p *pool, r *replica) bool {
	if len(r.workers) == 0 {
		// Workers that are starting may have registered, and taken work, since the last observation.
		return !r.InTouch || r.Failure != nil || p.orphan
	}
	if r.busy || !s.reached(p.holdUntil) {
		return false
	}
	roomLeft := shrinkAt * float64(s.refuge.memory-r.memory)
	takers := s.refuge.workers - len(r.workers)
	if !r.expiring {
		// Data is safer where it is than on replicas that are near their walltime.
		takers -= s.refuge.expiring
	}
	return r.keys+s.movingKeys == 0 || takers > 0 && float64(s.heldBytes) <= roomLeft
}

// roll drains outdated and expiring replicas as their successors become ready.
func (s *step) roll(p *pool) {
	current, old := p.staying()
	ready := count(current, (*replica).ready)
	serving := len(old)
	for _, r := range firstToGo(old) {
		why, state := replaced, "outdated"
		if !p.outdated(r) {
			why, state = expired, "near its walltime"
		}
		switch {
		case p.Size == 0 && !p.elastic():
			s.leave(p, r, unwanted, "the pool wants none")
		case len(r.workers) == 0 && !s.rejoining(r):
			s.leave(p, r, why, "it is "+state+" and has no workers")
		case ready+serving <= p.Size:
			continue
		case serving <= p.Size && why == expired:
			s.leave(p, r, expired, fmt.Sprintf("its walltime ends in %s, and its successor is ready", s.timeLeft(r)))
		case serving <= p.Size:
			s.leave(p, r, replaced, "its successor is ready")
		case p.elastic() && (p.orphan || serving <= p.Autoscaler.Max):
			// These are too many even before their successors, so the autoscaler's rules hold.
			if !s.canSpare(p, r) {
				continue
			}
			s.leave(p, r, spare, "it is idle and "+state)
		case why == expired:
			s.leave(p, r, expired, fmt.Sprintf("its walltime ends in %s, and the pool has %d and wants %d", s.timeLeft(r), serving, p.Size))
		default:
			s.leave(p, r, unwanted, fmt.Sprintf("the pool has %d and wants %d", serving, p.Size))
		}
		serving--
	}
}

// rejoining reports whether a replica with no workers should soon have them
// back, as after a restart of the head or of its workers.
func (s *step) rejoining(r *replica) bool {
	hadWorkers := r.adopted || !r.readyAt.IsZero()
	return r.Phase == spec.Running && r.Failure == nil && hadWorkers && !s.reached(r.unreadySince.Add(rejoinGrace))
}

// giveWay drains one outdated replica at a time for a successor that cannot get in.
// A revision that never fits thus costs one replica, not the pool.
func (s *step) giveWay(p *pool) {
	current, old := p.staying()
	leaving := len(current)+len(old) < len(p.replicas)
	short := count(current, (*replica).ready)+len(old) < p.Size
	outdated := slices.DeleteFunc(old, func(r *replica) bool { return !p.outdated(r) })
	if len(outdated) == 0 || leaving || p.failing || short && !p.mayGiveWay {
		return
	}
	// The last replica's data could go only to the successor that waits for its place.
	cheapest := cheapestFirst(outdated)[0]
	if cheapest.inUse && s.refuge.workers <= len(cheapest.workers) {
		return
	}
	for _, r := range current {
		// Room is of no use to one that is held.
		if r.Phase == spec.Queued && r.Failure == nil && s.reached(r.askedAt.Add(rollPatience)) {
			s.leave(p, cheapest, replaced, fmt.Sprintf("its successor %s waits for capacity", r.Name))
			p.mayGiveWay = false
			return
		}
	}
}

func (s *step) grow(p *pool) {
	if p.orphan {
		return
	}
	current, old := p.staying()
	withCause := func(causes ...cause) int {
		return count(p.replicas, func(r *replica) bool { return r.exit != nil && slices.Contains(causes, r.exit.cause) })
	}

	// A roll runs a quarter of the pool ahead, counting old replicas that still drain.
	// Old ones beyond its size take no successor's place: their data may be waiting for one.
	shortfall := p.Size - len(current) - min(len(old), p.Size)
	// Those that expire cannot wait for their turn in a roll.
	renewals := count(old, expiring)
	surge := min(len(old), renewals+max(0, (p.Size+3)/4-withCause(replaced)))
	starts := min(shortfall+surge, p.Size-len(current))
	if p.elastic() {
		// Only successors may pass the maximum.
		starts = min(starts, p.Autoscaler.Max+surge-len(current)-len(old)-withCause(spare, unwanted))
	}
	if starts <= 0 {
		return
	}
	for i := range min(starts, s.startsAllowed(p, current)) {
		switch {
		case p.Backoff.Rounds > 0:
			s.start(p, "it is one more try after a failed start")
		case i < shortfall:
			s.start(p, fmt.Sprintf("the pool has %d and wants %d", len(current)+len(old)+i, p.Size))
		case renewals > 0:
			s.start(p, "it succeeds a replica that is near its walltime")
			renewals--
		default:
			s.start(p, "it succeeds an outdated replica")
		}
	}
}

// cheapestFirst orders replicas by what is lost with them: queued ones first,
// the newest of equals before those that have waited longer.
func cheapestFirst(replicas []*replica) []*replica {
	rank := func(r *replica) int {
		switch {
		case r.Phase == spec.Queued:
			return 0
		case r.busy:
			return 3
		case !r.ready():
			return 1
		default:
			return 2
		}
	}
	return slices.SortedStableFunc(slices.Values(replicas), func(a, b *replica) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.bytes, b.bytes), a.keys-b.keys, b.askedAt.Compare(a.askedAt))
	})
}
