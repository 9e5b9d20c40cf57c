package control

import (
	"fmt"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// reviewHealth takes note of replicas that became ready, failed, hang or were evicted.
func (s *step) reviewHealth(p *pool) {
	if !p.Unreadable && !p.orphan && p.Backoff.Attempt != p.Attempt {
		p.Backoff = Backoff{Attempt: p.Attempt}
		p.mayGiveWay = true
		for _, r := range p.replicas {
			r.round = 0
		}
	}
	for _, r := range p.ended {
		if !r.mourned {
			r.mourned = true
			s.noteDeaths(r)
			s.mourn(p, r)
		}
		s.out.Forget = append(s.out.Forget, r.Name)
	}
	for _, r := range p.replicas {
		s.noteDeaths(r)
		s.noteReadiness(p, r)
		if r.Evicted && r.evictedAt.IsZero() {
			r.evictedAt = s.now
		}
		if r.Evicted && (r.exit == nil || r.exit.undoable()) {
			s.leave(p, r, evicted, "it was told to end")
		}
		r.inUse = r.busy || r.keys > 0
	}
	s.markExpiring(p)
	for _, r := range p.replicas {
		s.dismissLateStarter(p, r)
	}
	p.failing = p.startsFail()
}

func (s *step) noteDeaths(r *replica) {
	for _, death := range r.Deaths {
		s.incident(r.own(death))
	}
}

// own marks a problem as this replica's.
func (r *replica) own(problem spec.Problem) spec.Problem {
	problem.Pool, problem.Replica = r.Pool, r.Name
	if problem.LogTail == "" {
		problem.LogTail = r.LogTail
	}
	return problem
}

func (s *step) noteReadiness(p *pool, r *replica) {
	if r.Failure == nil {
		r.failedIn = ""
	} else if r.failedIn == "" {
		r.failedIn = p.Attempt
	}
	if r.Phase != spec.Running || r.exit != nil {
		r.unreadySince = time.Time{}
		return
	}
	if r.ready() {
		r.unreadySince = time.Time{}
		if r.readyAt.IsZero() {
			r.readyAt = s.now
			s.noteQueueWait(p, r)
			if !p.outdated(r) {
				p.Backoff.succeed()
				p.mayGiveWay = true
			}
		} else if p.Backoff.ShortLives > 0 && !r.askedAt.Before(p.Backoff.LastShortLife) && s.reached(r.readyAt.Add(shortLife)) {
			p.Backoff.ShortLives = 0
		}
		return
	}
	if r.unreadySince.IsZero() {
		r.unreadySince = s.now
	}
	if p.orphan || p.Unreadable || !s.reached(r.unreadySince.Add(p.StartTimeout)) {
		return
	}
	message := fmt.Sprintf("replica %s had %d of its %s registered after %s", r.Name, len(r.workers), spec.Count(r.Processes, "worker"), p.StartTimeout)
	if r.Reason != "" {
		message += "; the backend says: " + r.Reason
	}
	s.failStart(p, r, spec.Problem{Code: spec.StartTimedOut, Message: message})
	s.leave(p, r, evicted, "it was not ready within start_timeout")
}

// mourn explains a replica's end, unless it was asked for and cost nothing.
func (s *step) mourn(p *pool, r *replica) {
	if r.Killed != nil {
		s.mournKill(p, r)
		return
	}
	if r.exit != nil && r.exit.stopping() || r.Evicted && !r.inUse {
		s.decide(p, r.Name, "gone", "%s", r.Reason)
		return
	}
	problem := spec.Problem{Code: spec.ReplicaLost, Message: fmt.Sprintf("replica %s ended: %s", r.Name, r.Reason)}
	killed := r.mortal() && !s.now.Before(p.timetable(r).forceAt)
	switch {
	case killed && (r.adopted || !r.readyAt.IsZero()):
		problem.Message = fmt.Sprintf("replica %s reached its walltime before it had drained: %s", r.Name, r.Reason)
		problem.Mend = walltimeMend
		s.incident(r.own(problem))
	case r.Evicted:
		problem.Message = fmt.Sprintf("replica %s ended before it had drained: %s", r.Name, r.Reason)
		s.incident(r.own(problem))
	case r.Failure != nil:
		s.failStart(p, r, *r.Failure)
	case r.readyAt.IsZero() && !r.adopted && r.exit == nil:
		problem.Code = spec.ReplicaFailed
		problem.Message = fmt.Sprintf("replica %s ended before it was ready: %s", r.Name, r.Reason)
		if killed {
			problem.Message = fmt.Sprintf("replica %s reached its walltime before it was ready: %s", r.Name, r.Reason)
			problem.Mend = slowStartMend
		}
		s.failStart(p, r, problem)
	default:
		s.incident(r.own(problem))
		if !r.adopted && r.exit == nil && !p.outdated(r) {
			p.Backoff.lose(s.now, r, r.own(problem))
		}
	}
}

// mournKill counts a kill against its pool, unless the backend only wanted the room.
func (s *step) mournKill(p *pool, r *replica) {
	problem := r.own(*r.Killed)
	blameless := problem.Code == spec.ReplicaPreempted || r.adopted || p.outdated(r)
	if !blameless && r.readyAt.IsZero() {
		s.failStart(p, r, problem)
		return
	}
	if s.incident(problem); !blameless {
		p.Backoff.lose(s.now, r, problem)
	}
}

func (s *step) failStart(p *pool, r *replica, problem spec.Problem) {
	problem = r.own(problem)
	s.incident(problem)
	if !p.outdated(r) {
		p.Backoff.fail(s.now, r.round, problem)
	}
}

func (s *step) noteLosses() {
	for _, loss := range s.load.Losses {
		var parts []string
		if loss.Tasks > 0 {
			parts = append(parts, "interrupted "+spec.Count(loss.Tasks, "task"))
		}
		if loss.Keys > 0 {
			parts = append(parts, fmt.Sprintf("lost %s (%s), of which %d cannot be recomputed",
				spec.Count(loss.Keys, "result"), spec.FormatBytes(loss.Bytes), loss.Irreplaceable))
		}
		problem := spec.Problem{
			Code: spec.DataLost, Pool: loss.Pool, Replica: loss.Replica,
			Message: fmt.Sprintf("stopping workers of replica %s %s", loss.Replica, strings.Join(parts, " and ")),
		}
		if r := s.replicas[loss.Replica]; r != nil && r.exit != nil && (r.exit.cause == expired || r.exit.atDeadline) {
			problem.Message += ", because its walltime was ending"
			problem.Mend = walltimeMend
		}
		s.incident(problem)
	}
}
