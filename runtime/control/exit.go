package control

import (
	"slices"
	"time"
)

// cause is why a replica leaves. Every cause takes the same path, in advanceExit.
type cause int

const (
	// spare is an autoscaler's choice. It is undone sooner than forced.
	spare cause = iota
	// unwanted is the user's: a smaller size, or a deleted pool.
	unwanted
	replaced
	evicted
	// expired replicas are near their walltime.
	expired
)

const (
	// sparePatience is the least time that an idle replica gets to move its data.
	sparePatience = time.Minute
	// forceGrace is how long a forced drain may go on moving data.
	forceGrace = 10 * time.Second
	// stopGrace is how long a replica gets to exit before the backend ends it,
	// and the gap between such requests.
	stopGrace = 10 * time.Second
)

// exit tracks a replica down the one way out: drain, stop, cancel.
type exit struct {
	cause  cause
	reason string

	since, forcedAt, stoppedAt, cancelledAt time.Time
	// atDeadline means that it was the walltime that forced it.
	atDeadline bool
}

func (e *exit) forced() bool   { return !e.forcedAt.IsZero() }
func (e *exit) stopping() bool { return !e.stoppedAt.IsZero() }

func (e *exit) undoable() bool {
	return (e.cause == spare || e.cause == unwanted) && !e.forced() && !e.stopping()
}

func (s *step) leave(p *pool, r *replica, why cause, reason string) {
	if r.exit == nil {
		s.countAsRefuge(r, -1)
		r.exit = &exit{since: s.now}
	}
	r.exit.cause, r.exit.reason = why, reason
	s.decide(p, r.Name, "drain", "%s", reason)
}

func (s *step) stay(p *pool, r *replica, reason string) {
	s.countAsRefuge(r, +1)
	r.exit = nil
	s.decide(p, r.Name, "keep", "%s", reason)
}

func (s *step) countAsRefuge(r *replica, sign int) {
	s.refuge.workers += sign * len(r.workers)
	s.refuge.memory += int64(sign) * r.memory
	s.movingKeys -= sign * r.keys
	if r.expiring {
		s.refuge.expiring += sign * len(r.workers)
	}
}

func (s *step) advanceExits() {
	nowhereToGo := s.refuge.workers == 0 && !slices.ContainsFunc(s.pools, func(p *pool) bool {
		return p.reach() > 0 && !p.failing
	})
	for _, p := range s.pools {
		for _, r := range p.replicas {
			if r.exit != nil {
				s.advanceExit(p, r, nowhereToGo)
			}
		}
	}
}

func (s *step) advanceExit(p *pool, r *replica, nowhereToGo bool) {
	e := r.exit
	if len(r.workers) > 0 {
		s.drain(p, r, nowhereToGo)
	}
	if !e.stopping() {
		if len(r.workers) > 0 && (!e.forced() || !s.reached(e.forcedAt.Add(forceGrace))) {
			s.out.Orders[r.Name] = Hold
			return
		}
		e.stoppedAt = s.now
		if r.InTouch {
			s.decide(p, r.Name, "stop", "its drain is over")
		}
	}
	s.out.Orders[r.Name] = Stop

	switch {
	case !e.cancelledAt.IsZero():
		if !s.reached(e.cancelledAt.Add(stopGrace)) {
			return
		}
	case !r.InTouch:
		s.decide(p, r.Name, "cancel", "it has not joined")
	case s.reached(e.stoppedAt.Add(stopGrace)):
		s.decide(p, r.Name, "cancel", "it has not ended %s after its drain", stopGrace)
	default:
		return
	}
	e.cancelledAt = s.now
	s.reached(s.now.Add(stopGrace))
	s.out.Cancel = append(s.out.Cancel, r.Name)
}

func (s *step) drain(p *pool, r *replica, nowhereToGo bool) {
	e := r.exit
	switch {
	case e.forced():
	case e.stopping():
		// These workers registered after the replica was told to stop.
		e.forcedAt = s.now
	case s.outOfTime(p, r):
		e.forcedAt, e.atDeadline = s.now, true
		s.decide(p, r.Name, "force", "its walltime ends in %s", s.timeLeft(r))
	case e.cause == spare:
		s.reached(e.since.Add(max(p.DrainTimeout, sparePatience)))
	case e.cause == unwanted && nowhereToGo:
		e.forcedAt = s.now
		s.decide(p, r.Name, "force", "no replica remains to take its work and data")
	case r.Grace > 0 && !r.evictedAt.IsZero() && s.reached(r.evictedAt.Add(r.Grace-min(r.Grace/3, forceGrace))):
		e.forcedAt = s.now
		s.decide(p, r.Name, "force", "the backend kills it %s after its eviction", r.Grace)
	case s.reached(e.since.Add(p.DrainTimeout)):
		e.forcedAt = s.now
		s.decide(p, r.Name, "force", "drain_timeout of %s has passed", p.DrainTimeout)
	}
	drain := Drain{Force: e.forced(), Optional: e.cause == spare && !e.forced()}
	for _, w := range r.workers {
		drain.Workers = append(drain.Workers, w.Address)
	}
	s.out.Drains = append(s.out.Drains, drain)
}
