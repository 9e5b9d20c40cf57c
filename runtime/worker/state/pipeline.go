package state

import (
	"cmp"
	"container/heap"
	"maps"
	"slices"
)

// The host has a run for each thread, and as many more as it is expected to get
// through within the horizon. So tiny tasks go in batches, and long ones wait
// here, where they can be stolen and overtaken. Times are in seconds.
const (
	horizon = 0.012
	// overhead is about what the host spends on a run, beside the task itself.
	overhead = 20e-6
	// A result of horizonBytes counts as a task that takes the whole horizon.
	horizonBytes = 4 << 20
	// Runs are recalled once the host has been silent for patience, or has overfull times too many.
	patience = 0.03
	overfull = 8
)

// pipeline is the runs that the host has.
type pipeline struct {
	inHost  map[uint64]*Run
	seceded int
	turns   uint64
	// pace is the recent time of a run, up to the horizon.
	pace float64
	// progressAt is when the host last ended a run, or got its first.
	progressAt             float64
	wantsRecall, recalling bool
	// used are the resources of the runs in the host, of which claims have any.
	used   map[string]float64
	claims int
	ended  int
}

// backlog is how many runs the host has no thread for.
func (s *State) backlog() int { return len(s.inHost) - s.seceded - s.settings.Threads }

func (s *State) depth() int {
	if s.watched {
		return 0
	}
	return int(horizon/s.pace) - 1
}

func (s *State) feed() {
	for !s.recalling && s.backlog() < s.depth() {
		r := s.next()
		if r == nil {
			return
		}
		r.queue.remove(r)
		if slices.ContainsFunc(r.Inputs, func(input *Task) bool { return !input.held }) {
			s.line(r)
			continue
		}
		if s.backlog() < 0 {
			s.progressAt = s.Now
		}
		s.turns++
		r.Task.active, r.turn, r.handedAt, s.inHost[r.ID] = r, s.turns, s.Now, r
		s.claim(r, 1)
		s.move(r.Task, Executing)
		s.out.Start(r)
	}
}

// next looks only at the first that needs resources, so that small claims cannot starve a large one.
func (s *State) next() *Run {
	if len(s.constrained) > 0 && s.fits(s.constrained[0]) && (len(s.ready) == 0 || s.constrained[0].before(s.ready[0])) {
		return s.constrained[0]
	}
	if len(s.ready) > 0 {
		return s.ready[0]
	}
	return nil
}

func (s *State) fits(r *Run) bool {
	for name, amount := range r.Resources {
		// Ten claims of 0.1 fit in 1.
		if s.used[name]+amount > s.settings.Resources[name]*(1+1e-12) {
			return false
		}
	}
	return true
}

func (s *State) claim(r *Run, sign int) {
	if len(r.Resources) == 0 {
		return
	}
	for name, amount := range r.Resources {
		s.used[name] += float64(sign) * amount
	}
	if s.claims += sign; s.claims == 0 {
		clear(s.used) // sums of floats drift
	}
}

// SetResources replaces the worker's totals.
func (s *State) SetResources(totals map[string]float64) { s.settings.Resources = totals }

func (s *State) recallDue() float64 {
	if s.recalling || s.backlog() <= 0 {
		return never
	}
	return s.progressAt + patience
}

func (s *State) recallIfStuck() {
	if s.Now >= s.recallDue() {
		s.pace, s.wantsRecall = horizon, true
	}
	if !s.recalling && (s.wantsRecall || s.backlog() > overfull*(s.depth()+1)) {
		s.recalling = true
		s.out.Recall()
	}
}

// Recalled ends a recall. Nothing was handed over meanwhile, so all that the host still has has started.
func (s *State) Recalled() {
	for _, r := range s.InHost() {
		r.started = true
		s.answer(r)
	}
	s.recalling, s.wantsRecall, s.progressAt = false, false, s.Now
}

// InHost are the host's runs, in the order in which it got them.
func (s *State) InHost() []*Run {
	return slices.SortedFunc(maps.Values(s.inHost), func(a, b *Run) int { return cmp.Compare(a.turn, b.turn) })
}

// runHeap has the run that is to go next first.
type runHeap []*Run

func (h *runHeap) add(r *Run)    { heap.Push(h, r) }
func (h *runHeap) remove(r *Run) { heap.Remove(h, r.place) }

func (h *runHeap) Len() int           { return len(*h) }
func (h *runHeap) Less(i, j int) bool { return (*h)[i].before((*h)[j]) }

func (h *runHeap) Swap(i, j int) {
	runs := *h
	runs[i], runs[j] = runs[j], runs[i]
	runs[i].place, runs[j].place = i, j
}

func (h *runHeap) Push(run any) {
	r := run.(*Run)
	r.queue, r.place, *h = h, len(*h), append(*h, r)
}

func (h *runHeap) Pop() any {
	last := len(*h) - 1
	r := (*h)[last]
	r.queue, (*h)[last], *h = nil, nil, (*h)[:last]
	return r
}
