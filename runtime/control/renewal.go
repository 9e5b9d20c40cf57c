package control

import (
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// deadlineSlack tells a deadline that was corrected from one that was extended.
const deadlineSlack = 30 * time.Second

// noteDeadline follows the backend's word, and keeps the last for a replica that has ended.
func (s *step) noteDeadline(r *replica) {
	if r.Phase != spec.Ended || !r.Deadline.IsZero() {
		r.deadline = r.Deadline
	}
	if r.Phase == spec.Queued {
		r.runningSince = time.Time{}
		r.wasHeld = r.wasHeld || r.Failure != nil
	} else if r.runningSince.IsZero() {
		r.runningSince = s.now
	}
}

// noteQueueWait learns from a replica that has just become ready. A longer wait
// is believed at once and a shorter one by halves, since too late costs more than too early.
func (s *step) noteQueueWait(p *pool, r *replica) {
	if r.adopted || r.wasHeld || p.Walltime == 0 && !r.mortal() {
		return
	}
	wait := s.now.Sub(r.askedAt)
	p.QueueWait = max(wait, (p.QueueWait+wait)/2)
}

// markExpiring finds the replicas whose successors are due. A mark stays unless
// the deadline is extended, so that no successor loses its place in the queue.
func (s *step) markExpiring(p *pool) {
	earlier := p.Expiring
	p.Expiring = nil
	for _, r := range p.replicas {
		if !r.mortal() {
			continue
		}
		marked, known := earlier[r.Name]
		if !known || r.deadline.Sub(marked) >= deadlineSlack {
			if r.readyAt.IsZero() && !known || !s.reached(p.timetable(r).renewAt) {
				continue
			}
			marked = r.deadline
		}
		if p.Expiring == nil {
			p.Expiring = map[string]time.Time{}
		}
		p.Expiring[r.Name], r.expiring = marked, true
		if r.exit == nil {
			s.refuge.expiring += len(r.workers)
		}
	}
}

func expiring(r *replica) bool { return r.expiring }

// firstToGo orders superseded replicas: those that serve no one, those that
// expire, soonest first, and then the cheapest.
func firstToGo(replicas []*replica) []*replica {
	rank := func(r *replica) int {
		switch {
		case len(r.workers) == 0:
			return 0
		case r.expiring:
			return 1
		default:
			return 2
		}
	}
	ordered := cheapestFirst(replicas)
	slices.SortStableFunc(ordered, func(a, b *replica) int {
		if rank(a) == 1 && rank(b) == 1 {
			return a.deadline.Compare(b.deadline)
		}
		return rank(a) - rank(b)
	})
	return ordered
}
