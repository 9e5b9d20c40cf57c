package state

// parking is the tasks that no worker can run, and that wait for the same thing.
type parking struct{ tasks []*Task }

func (s *State) park(t *Task) {
	p := &s.parked
	if pin := t.pin(); pin != nil {
		p = &pin.parked
	} else if r := t.restriction(); r != nil {
		p = &r.parked
	}
	s.move(t, NoWorker)
	t.more().parking, t.place, p.tasks = p, int32(len(p.tasks)), append(p.tasks, t)
}

func (t *Task) unpark() {
	p := t.rare.parking
	if t.rare.parking, p.tasks = nil, without(p.tasks, t); len(p.tasks) == 0 {
		p.tasks = nil
	}
}

// without removes a task from the slice in which it has its place.
func without(tasks []*Task, t *Task) []*Task {
	last := len(tasks) - 1
	tasks[t.place], tasks[last].place = tasks[last], t.place
	tasks[last] = nil
	return tasks[:last]
}

// reviveFor has Dispatch look again at each parked task that a running worker may now take.
func (s *State) reviveFor(w *Worker) {
	if s.counts[NoWorker] == 0 {
		return
	}
	s.revive(&w.parked)
	if w.suits(nil) {
		s.revive(&s.parked)
	}
	for _, r := range s.restrictions {
		if len(r.parked.tasks) > 0 && (w.suits(r) || r.loose && w.suits(nil) || w.isLastResort(r)) {
			s.revive(&r.parked)
		}
	}
}

func (s *State) revive(p *parking) {
	for len(p.tasks) > 0 {
		s.makeReady(p.tasks[len(p.tasks)-1])
	}
}
