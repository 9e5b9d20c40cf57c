package control

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

const (
	// Each is also bounded by a share of the walltime, in timetable.
	longestMargin  = 30 * time.Second
	longestStagger = 5 * time.Minute
	usualLead      = time.Hour

	slowStartMend = "Raise walltime: workers need most of it to start."
	walltimeMend  = "Raise walltime, or drain_timeout for long tasks. If successors wait in the queue too long, gather results sooner."
)

// timetable is the end of a replica's life, worked back from its deadline.
type timetable struct {
	// renewAt is when its successor is queued.
	renewAt time.Time
	// drainBy is the latest start of a drain that leaves its tasks time to finish.
	drainBy time.Time
	// stagger is how much sooner than that it may have its turn.
	stagger time.Duration
	// forceAt leaves time for data to move and for workers to stop.
	forceAt time.Time
}

func (p *pool) timetable(r *replica) timetable {
	// The deadline tells more than the spec: a site may grant less than was asked, or set a limit of its own.
	walltime := max(0, r.deadline.Sub(r.runningSince))
	if r.adopted {
		walltime = max(walltime, p.Walltime)
	}
	t := timetable{stagger: min(walltime/8, longestStagger)}
	t.forceAt = r.deadline.Add(-min(walltime/8, longestMargin))
	t.drainBy = t.forceAt.Add(-min(walltime/6, p.DrainTimeout))
	lead := max(p.QueueWait*3/2, min(walltime/12, usualLead))
	// However long the queue, a quarter of each life passes first, or a queue that clears would bring a storm.
	t.renewAt = r.deadline.Add(-min(r.deadline.Sub(t.drainBy)+t.stagger+lead, walltime*3/4))
	return t
}

func (r *replica) mortal() bool { return !r.deadline.IsZero() }

// outOfTime reports whether a replica must stop now if it is not to be killed.
func (s *step) outOfTime(p *pool, r *replica) bool {
	return r.mortal() && s.reached(p.timetable(r).forceAt)
}

func (s *step) timeLeft(r *replica) time.Duration {
	return max(0, r.deadline.Sub(s.now)).Round(time.Second)
}

// dismissLateStarter ends a replica that would have to drain before it has been ready.
func (s *step) dismissLateStarter(p *pool, r *replica) {
	if !r.mortal() || r.exit != nil || r.expiring || !s.reached(p.timetable(r).drainBy) {
		return
	}
	// An adopted one may have worked for an earlier head.
	if !r.adopted {
		s.failStart(p, r, spec.Problem{
			Code: spec.StartTimedOut, Mend: slowStartMend,
			Message: fmt.Sprintf("replica %s had %d of its %s registered with only %s of its walltime left",
				r.Name, len(r.workers), spec.Count(r.Processes, "worker"), s.timeLeft(r)),
		})
	}
	s.leave(p, r, expired, "it was not ready in time for its walltime")
}

// drainExpiring drains the replicas that can wait no longer for a successor.
func (s *step) drainExpiring() {
	last := s.lastRefuge()
	for _, p := range s.pools {
		var waiting []*replica
		for _, r := range p.replicas {
			switch {
			case r.atDiscretion() && s.outOfTime(p, r):
				s.leave(p, r, expired, fmt.Sprintf("its walltime ends in %s, and it can hold on no longer", s.timeLeft(r)))
			case r.exit == nil && r.expiring:
				waiting = append(waiting, r)
			}
		}
		slices.SortStableFunc(waiting, byDeadline)
		for i, turn := range p.turns(waiting) {
			if r := waiting[i]; r != last && s.reached(turn) {
				s.leave(p, r, expired, fmt.Sprintf("its walltime ends in %s, and no successor is ready", s.timeLeft(r)))
			}
		}
	}
}

// turns spaces the drains of replicas, which are in order of deadline. Where a
// site limits running jobs, each then makes room for one that takes the next one's data.
func (p *pool) turns(replicas []*replica) []time.Time {
	turns := make([]time.Time, len(replicas))
	for i, r := range slices.Backward(replicas) {
		t := p.timetable(r)
		turns[i] = t.drainBy
		if i+1 < len(turns) {
			gap := t.stagger / time.Duration(max(p.Size, len(replicas)))
			if spaced := turns[i+1].Add(-gap); spaced.Before(t.drainBy) {
				turns[i] = spaced
			}
		}
	}
	return turns
}

// lastRefuge is the replica that lives longest, if all that could take data are expiring.
// It keeps working, and takes the others' data, until a successor comes or its time is out.
func (s *step) lastRefuge() (last *replica) {
	if s.refuge.workers > s.refuge.expiring {
		return nil
	}
	for _, p := range s.pools {
		for _, r := range p.replicas {
			able := r.expiring && len(r.workers) > 0 && (r.exit == nil || s.mayResume(p, r))
			if able && (last == nil || byDeadline(r, last) >= 0) {
				last = r
			}
		}
	}
	return last
}

// recallExpired undoes the drains for walltime that have lost their point.
func (s *step) recallExpired() {
	last := s.lastRefuge()
	for _, p := range s.pools {
		for _, r := range p.replicas {
			switch {
			case !s.mayResume(p, r):
			case r == last:
				s.stay(p, r, "no replica that could take its data lives longer")
			case !r.expiring && !r.readyAt.IsZero():
				s.stay(p, r, "its walltime was extended")
			}
		}
	}
}

func (s *step) mayResume(p *pool, r *replica) bool {
	e := r.exit
	return e != nil && e.cause == expired && !e.forced() && !e.stopping() && !r.Evicted && !s.outOfTime(p, r)
}

func byDeadline(a, b *replica) int {
	return cmp.Or(a.deadline.Compare(b.deadline), a.askedAt.Compare(b.askedAt))
}
