package state

import "github.com/daskform/terraform-provider-dask/runtime/wire"

// Input is the scheduler's word on a result that a run needs.
type Input struct {
	// Key is its msgpack, and Holders an array of addresses. They are kept only for the call.
	Key     []byte
	Holders wire.Value
	Bytes   int64
}

// Compute takes a run of a task. key is its msgpack.
func (s *State) Compute(key []byte, r *Run, inputs []Input) {
	t := s.task(key)
	if t.wanted != nil {
		if t.wanted.ID == r.ID {
			return
		}
		s.withdraw(t.wanted)
	}
	t.wanted, r.Task, r.Inputs = r, t, make([]*Task, len(inputs))
	for i, given := range inputs {
		input := s.task(given.Key)
		r.Inputs[i] = input
		if input.needed++; !input.held {
			input.Bytes = given.Bytes
			s.learnHolders(input, given.Holders, r.Priority)
		}
	}
	s.settle(t)
}

// Free cancels a task, and drops its result.
func (s *State) Free(key []byte) {
	t := s.tasks[Key(key)]
	if t == nil {
		return
	}
	if t.wanted != nil {
		s.withdraw(t.wanted)
	}
	if t.held {
		s.drop(t)
	}
	s.settle(t)
}

// DropReplica drops a spare copy, unless a task here needs it.
func (s *State) DropReplica(key []byte) {
	switch t := s.tasks[Key(key)]; {
	case t == nil || !t.held:
	case t.needed > 0:
		s.out.Gained(t.Key)
	default:
		s.drop(t)
		s.settle(t)
	}
}

// drop leaves the runs that need the result where they are. They find out at their turn.
func (s *State) drop(t *Task) {
	t.held, t.droppedAfter = false, s.turns
	s.out.Drop(t.Key)
	// What a fetch has brought meanwhile goes with it.
	t.abandoned = t.source != nil
	// News of a copy may have crossed the order to drop an earlier one. That of a run cannot: it has the run's number.
	if t.copied {
		s.out.Lost(t.Key)
	}
	s.move(t, Released)
}

// AskBack gives up a run that has not started.
func (s *State) AskBack(key []byte, run uint64) {
	t := s.tasks[Key(key)]
	if t == nil || t.wanted == nil || t.wanted.ID != run {
		s.out.Answer(Key(key), run, Forgotten)
		return
	}
	t.wanted.askedBack = true
	s.answer(t.wanted)
}

// answer waits for a recall if only the host knows whether the run has started.
func (s *State) answer(r *Run) {
	switch t := r.Task; {
	case !r.askedBack || !r.isWanted():
	case t.active != r:
		s.out.Answer(t.Key, r.ID, Waiting)
		s.withdraw(r)
		s.settle(t)
	case r.started:
		r.askedBack = false
		s.out.Answer(t.Key, r.ID, Executing)
	default:
		s.wantsRecall = true
	}
}

// Store takes in a result that the host was given. Whoever gave it tells the scheduler,
// which would have a copy that it has not yet heard of dropped.
func (s *State) Store(key []byte, bytes int64) { s.keep(s.task(key), bytes, true) }
