package state

import (
	"cmp"
	"container/heap"
	"slices"
)

const (
	// These are the seconds that a theft costs beside its bytes, without and with inputs to fetch.
	theftLatency, fetchLatency = 0.01, 0.1
	// Steal looks at the tasks of a worker a window at a time.
	window, mostWindows = 256, 64
)

// Steal asks busy workers for tasks that idle ones would finish sooner. Call it at intervals.
func (s *State) Steal() {
	s.recost()
	var total float64
	for _, w := range s.workers {
		total += w.occupancy
	}
	average := total / float64(max(1, s.threads))
	var thieves thiefHeap
	var victims []*Worker
	for _, w := range s.workers {
		switch active := len(w.tasks) - w.seceded; {
		case w.Takes() && (active < w.Threads || w.backlog() < average/2):
			thieves = append(thieves, w)
		case active > w.Threads:
			victims = append(victims, w)
		}
	}
	if len(thieves) == 0 {
		return
	}
	heap.Init(&thieves)
	slices.SortStableFunc(victims, func(a, b *Worker) int { return cmp.Compare(b.backlog(), a.backlog()) })
	for _, victim := range victims {
		s.rob(victim, &thieves)
	}
}

// recost brings the costs of running tasks up to what has been learnt since they were given out.
func (s *State) recost() {
	if !s.costsStale {
		return
	}
	s.costsStale = false
	for _, w := range s.workers {
		w.occupancy = 0
		for _, t := range w.tasks {
			if !t.seceded && !t.askedBack {
				t.cost = s.estimate(t.group.prefix)
			}
			w.occupancy += t.cost
		}
	}
}

// rob goes on through a worker's tasks for as long as most of those that it looks at are worth taking.
func (s *State) rob(victim *Worker, thieves *thiefHeap) {
	for range mostWindows {
		if !victim.hasSpare((*thieves)[0]) {
			return
		}
		if victim.examined <= 0 || victim.examined > len(victim.tasks) || len(victim.tasks) <= window {
			victim.examined = len(victim.tasks)
		}
		tasks := slices.Clone(victim.tasks[max(0, victim.examined-window):victim.examined])
		victim.examined -= len(tasks)
		before := victim.askedBack
		if s.robOf(victim, tasks, thieves); victim.askedBack-before < window/2 {
			return
		}
	}
}

func (w *Worker) hasSpare(thief *Worker) bool {
	return len(w.tasks)-w.seceded-w.askedBack > w.Threads && thief.backlog()+theftLatency < w.backlog()
}

func (s *State) robOf(victim *Worker, tasks []*Task, thieves *thiefHeap) {
	tasks = slices.DeleteFunc(tasks, func(t *Task) bool { return t.started || t.askedBack || t.actor || t.pin() != nil })
	// The worker runs the first of these, and would come to the last ones last.
	slices.SortFunc(tasks, byPriority)
	var hopeless *restriction
	for _, t := range slices.Backward(tasks) {
		if !victim.hasSpare((*thieves)[0]) {
			return
		}
		r := t.restriction()
		if r != nil && r == hopeless {
			continue
		}
		i := findThief(r, *thieves)
		if i < 0 {
			hopeless = r
			continue
		}
		thief := (*thieves)[i]
		if thief.backlog()+s.moveCost(t, thief)+t.cost/2 < victim.backlog()-t.cost/float64(victim.Threads)/2 {
			s.askBack(t, thief)
			heap.Fix(thieves, i)
		}
	}
}

// findThief returns the index of about the idlest that takes tasks with a restriction, or -1.
func findThief(r *restriction, thieves []*Worker) int {
	i := slices.IndexFunc(thieves, func(w *Worker) bool { return w.suits(r) })
	if i < 0 && r != nil && r.loose {
		return findThief(nil, thieves)
	}
	return i
}

func (s *State) moveCost(t *Task, thief *Worker) float64 {
	var bytes int64
	for _, input := range t.inputs {
		if len(input.holders) <= sampled && !input.IsOn(thief) {
			bytes += max(1, s.size(input))
		}
	}
	if bytes == 0 {
		return theftLatency
	}
	return fetchLatency + float64(bytes)/s.settings.Bandwidth
}

// Relieve asks a worker that drains or is paused for each task that another could run.
func (s *State) Relieve(w *Worker) {
	for _, t := range w.tasks {
		r := t.restriction()
		bound := t.pin() != nil || r != nil && len(s.suited(r)) == 0 && r.lastResort != nil
		if !t.started && !t.askedBack && !bound {
			s.askBack(t, nil)
		}
	}
}

// askBack leaves the task where it is, since only the worker knows whether it has started.
func (s *State) askBack(t *Task, thief *Worker) {
	t.askedBack = true
	t.worker.askedBack++
	t.worker.outgoing += t.cost
	if thief != nil {
		t.more().thief = thief
		thief.incoming += t.cost
	}
	s.out.AskBack(t.worker, t)
}

func (s *State) endTheft(t *Task) (thief *Worker) {
	if !t.askedBack {
		return nil
	}
	t.worker.askedBack--
	t.askedBack, t.worker.outgoing = false, settled(t.worker.outgoing-t.cost)
	if t.rare != nil && t.rare.thief != nil {
		thief, t.rare.thief = t.rare.thief, nil
		thief.incoming = settled(thief.incoming - t.cost)
	}
	return thief
}

// settled drops what rounding leaves of a sum that should be zero.
func settled(seconds float64) float64 {
	if seconds < 1e-9 {
		return 0
	}
	return seconds
}

// GiveBack takes a worker's answer to AskBack for a run: it has given the task up, or has started it.
func (s *State) GiveBack(w *Worker, key Key, run uint64, givenUp bool) {
	t := s.tasks[key]
	if !t.current(w, run) {
		return
	}
	thief := s.endTheft(t)
	if t.started = !givenUp; t.started {
		return
	}
	if thief == nil || findThief(t.restriction(), []*Worker{thief}) < 0 || t.pin() != nil {
		s.reschedule(t)
		s.settle()
		return
	}
	s.withdraw(t)
	s.assign(t, thief)
}

// thiefHeap has the worker with the shortest backlog first.
type thiefHeap []*Worker

func (h thiefHeap) Len() int           { return len(h) }
func (h thiefHeap) Less(i, j int) bool { return h[i].backlog() < h[j].backlog() }
func (h thiefHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *thiefHeap) Push(any)          { panic("thieves are only reordered") }
func (h *thiefHeap) Pop() any          { panic("thieves are only reordered") }
