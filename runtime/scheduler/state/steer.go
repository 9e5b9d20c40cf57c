package state

// Runs counts the times that a task was given to a worker.
func (s *State) Runs() uint64 { return s.runs }

// InShuffle reports whether a worker has a part in a shuffle.
func (s *State) InShuffle(w *Worker) bool { return len(s.shufflesOn(w)) > 0 }

// SetWorkers replaces the workers on which a task may run. One that a worker already has stays there.
func (s *State) SetWorkers(t *Task, names []string) {
	if t.status == Queued || t.status == NoWorker {
		s.makeReady(t)
	}
	var rules Rules
	if t.rules != nil {
		rules = *t.rules
	}
	s.unrestrict(t)
	rules.Workers, rules.restriction = names, nil
	t.rules = &rules
	s.restrict(t.rules)
}
