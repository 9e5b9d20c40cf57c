package state

import "slices"

// Those of these that return a run return nil if the scheduler is not to hear of it.

// Finish takes in that the host has stored a run's result.
func (s *State) Finish(id uint64, bytes int64, seconds float64) *Run {
	r := s.end(id, max(seconds, horizon*float64(bytes)/horizonBytes))
	if r == nil {
		return nil
	}
	t := r.Task
	if !r.isWanted() {
		s.discard(t)
		return nil
	}
	s.withdraw(r)
	s.keep(t, bytes, false)
	return r
}

// Fail takes in that a run raised, with Erred or Rescheduled for how.
func (s *State) Fail(id uint64, how Status, seconds float64) *Run {
	r := s.end(id, seconds)
	if r == nil {
		return nil
	}
	defer s.settle(r.Task)
	// One whose input was dropped under it is not to blame, and runs again.
	if !r.isWanted() || slices.ContainsFunc(r.Inputs, func(input *Task) bool { return input.droppedAfter >= r.turn }) {
		return nil
	}
	s.withdraw(r)
	s.move(r.Task, how)
	return r
}

// Return takes back a run that has not started.
func (s *State) Return(id uint64) {
	if r := s.takeBack(id); r != nil {
		s.answer(r)
		s.settle(r.Task)
	}
}

// Secede frees the thread of a run that goes on.
func (s *State) Secede(id uint64) *Run {
	r := s.inHost[id]
	if r == nil || r.seceded {
		return nil
	}
	r.seceded, r.started, s.progressAt = true, true, s.Now
	if s.seceded++; !r.isWanted() {
		return nil
	}
	s.move(r.Task, LongRunning)
	return r
}

func (s *State) end(id uint64, cost float64) *Run {
	s.pace = min(horizon, s.pace+(max(0, cost)+overhead-s.pace)/4)
	s.progressAt = s.Now
	s.ended++
	return s.takeBack(id)
}

func (s *State) takeBack(id uint64) *Run {
	r := s.inHost[id]
	if r == nil {
		return nil
	}
	delete(s.inHost, id)
	if r.seceded {
		s.seceded--
	}
	s.claim(r, -1)
	r.Task.active, r.started, r.seceded = nil, false, false
	return r
}

// discard throws away what a cancelled run or fetch gave. The host does not store that over a result that it has.
func (s *State) discard(t *Task) {
	if !t.held {
		s.out.Drop(t.Key)
	}
	s.settle(t)
}
