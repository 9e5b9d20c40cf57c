package state

import "github.com/daskform/terraform-provider-dask/runtime/wire"

// Cancellation is what a client is told of why its futures were cancelled.
type Cancellation struct{ Reason, Message string }

var lostInputs = Cancellation{Reason: "lost dependencies"}

func (s *State) touch(t *Task) {
	if !t.isTouched {
		t.isTouched, s.touched = true, append(s.touched, t)
	}
}

func (s *State) settle() {
	for len(s.touched) > 0 {
		last := len(s.touched) - 1
		t := s.touched[last]
		s.touched[last], s.touched, t.isTouched = nil, s.touched[:last], false
		s.step(t)
	}
}

// step takes a task one move toward what its counts call for. A move touches it again if another may follow.
func (s *State) step(t *Task) {
	switch needed := t.needed(); {
	case t.status == Forgotten:
	case t.status == Released && needed:
		s.activate(t)
	case t.status == Released || t.status == Erred:
		if !needed && t.living == 0 {
			s.forget(t)
		}
	case !needed:
		s.release(t)
	case t.status == Waiting && t.missing == 0:
		s.makeReady(t)
	case t.status > Waiting && t.status <= Processing && t.missing > 0:
		s.withdraw(t)
		s.move(t, Waiting)
	}
}

func (s *State) makeReady(t *Task) {
	s.move(t, Ready)
	s.ready = append(s.ready, t)
}

// move is the one place where a status changes, and keeps all that is counted from statuses.
func (s *State) move(t *Task, to Status) {
	from := t.status
	t.status = to
	s.count(t, from, -1)
	s.count(t, to, 1)
	t.group.tally.Entered[to]++
	if to != Ready {
		s.log.Add(Transition{t.Key, from, to, s.Now})
	}
	if from == NoWorker {
		t.unpark()
	}

	switch {
	case from.active() == to.active():
	case to.active():
		s.countUnfinished(t, 1)
		for _, input := range t.inputs {
			if input.needing++; input.status == Released {
				s.touch(input)
			}
		}
	default:
		s.countUnfinished(t, -1)
		for _, input := range t.inputs {
			if input.needing--; input.needing == 0 {
				s.touch(input)
			}
		}
	}
	if from == Memory || to == Memory {
		change := int32(1)
		if to == Memory {
			change = -1
		}
		for _, d := range t.dependents {
			if d.missing += change; d.status.active() && d.missing <= 1 {
				s.touch(d)
			}
		}
	}
	if to == Released || to == Erred {
		if run := s.shuffleOf(t); run != nil {
			s.endShuffle(run, "its barrier was released")
		}
	}
}

func (*State) countUnfinished(t *Task, change int) {
	for _, c := range t.wanters {
		c.unfinished += change
	}
}

func (s *State) activate(t *Task) {
	if t.header == nil {
		s.abandon(t)
		return
	}
	for _, input := range t.inputs {
		if input.status == Erred {
			s.fail(t, input.rare.failure)
			return
		}
	}
	s.move(t, Waiting)
	s.touch(t)
}

// abandon cancels lost data that cannot be computed, and all that waits for it.
func (s *State) abandon(lost *Task) {
	cancelled := map[*Client][]Key{}
	var order []*Client
	seen := map[*Task]bool{lost: true}
	for stack := []*Task{lost}; len(stack) > 0; {
		t := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		for len(t.wanters) > 0 {
			c := t.wanters[0]
			if cancelled[c] == nil {
				order = append(order, c)
			}
			cancelled[c] = append(cancelled[c], t.Key)
			s.unwant(c, t)
		}
		// At once, or a task that is yet to be activated could come to wait for it unseen.
		if t.status.active() {
			s.release(t)
		}
		for _, d := range t.dependents {
			if (d.status.active() || d.status == Released && d.needed()) && !seen[d] {
				seen[d], stack = true, append(stack, d)
			}
		}
	}
	for _, c := range order {
		s.out.Cancelled(c, cancelled[c], lostInputs)
	}
}

// withdraw takes a task back from its worker, if it has one. Its caller gives it a new status.
func (s *State) withdraw(t *Task) {
	if w := t.worker; w != nil {
		if s.unassign(t); !w.gone {
			s.out.Free(w, t.Key)
		}
	}
}

// release drops a task's run or result. One that is still needed then starts over.
func (s *State) release(t *Task) {
	s.withdraw(t)
	t.endDoubt()
	if t.status == Memory {
		s.dropResult(t)
		for _, c := range t.wanters {
			s.out.Lost(c, t.Key)
		}
	}
	s.move(t, Released)
	s.touch(t)
}

func (s *State) dropResult(t *Task) {
	for len(t.holders) > 0 {
		w := t.holders[len(t.holders)-1].worker
		s.removeHolder(t, len(t.holders)-1)
		s.out.Free(w, t.Key)
	}
	if t.actor && t.rare.home != nil {
		t.rare.home.actors--
		t.rare.home = nil
	}
}

// raise fails a task by the scheduler's own verdict. why has it in words.
func (s *State) raise(t *Task, w *Worker, exception wire.Exception, why string) {
	t.NoteFailure(w.Name, why, "")
	s.fail(t, &Failure{Cause: t.Key, Exception: wire.Encode(exception.Pickle())})
}

// fail gives a failure to a task, and to all that wait for it.
func (s *State) fail(first *Task, failure *Failure) {
	for stack := []*Task{first}; len(stack) > 0; {
		t := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; t.status == Erred {
			continue
		}
		s.withdraw(t)
		if t.status == Memory {
			s.dropResult(t)
		}
		t.more().failure = failure
		s.move(t, Erred)
		s.touch(t)
		for _, d := range t.dependents {
			if d.status.active() {
				stack = append(stack, d)
			}
		}
		s.announce(t, nil)
	}
}

func (s *State) forget(t *Task) {
	s.move(t, Forgotten)
	s.count(t, Forgotten, -1)
	delete(s.tasks, t.Key)
	s.leaveGroup(t.group)
	s.unrestrict(t)
	for _, input := range t.inputs {
		if input.loseDependent(); input.living == 0 {
			s.touch(input)
		}
	}
	// A queue or an input may point to it for a while yet.
	t.header, t.inputs, t.dependents, t.oneDependent, t.rare, t.rules = nil, nil, nil, [1]*Task{}, nil, nil
}
