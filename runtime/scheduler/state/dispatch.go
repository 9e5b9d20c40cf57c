package state

import (
	"container/heap"
	"math"
	"slices"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// A task weighs one place on its worker, unless its kind is known to be quick
// and to leave little behind. Then many share a place, so that the time which
// messages take is spread over them, and they still hold little time and memory.
const (
	fullWeight  = 256
	leastWeight = 1
	// A place holds this many seconds of tasks, or this many bytes of their results.
	placeSeconds = 0.02
	placeBytes   = 4 << 20
	// lookAhead is how many steps after a root must also be known to leave little.
	lookAhead = 4
	// mostPartners is how many roots may go to a full worker together.
	mostPartners = 3
)

// Dispatch gives ready tasks to workers. Call it after each batch of stimuli.
func (s *State) Dispatch() {
	s.round++
	for len(s.ready) > 0 {
		ready := s.ready
		s.ready = nil
		slices.SortFunc(ready, byPriority)
		roots := ready[:0]
		for _, t := range ready {
			switch {
			case t.status != Ready:
			case s.isRoot(t):
				s.move(t, Queued)
				roots = append(roots, t)
			default:
				s.place(t)
			}
		}
		s.queue.add(roots)
		if clear(ready); s.ready == nil && cap(ready) <= slack {
			s.ready = ready[:0]
		}
	}
	s.feed()
	s.queue.tidy(s.counts[Queued])
	s.shrink()
}

// isRoot picks the tasks that are held back, so that workers finish with data before they make more.
func (s *State) isRoot(t *Task) bool {
	if t.restriction() != nil || t.actor || t.rare != nil && (t.rare.shuffleOutput || t.rare.pin != nil) {
		return false
	}
	g := t.group
	if t.producer || g.size <= 2*s.threads || len(g.inputs) >= s.settings.RootishGroups {
		return t.producer
	}
	inputs := 0
	for _, input := range g.inputs {
		inputs += input.size
	}
	return inputs < s.settings.RootishInputs
}

// feed gives queued tasks to the least loaded workers, while those have room.
func (s *State) feed() {
	// Neighbours in priority often meet again later, so they go to one worker, up to its fair share.
	share := float64(s.counts[Queued]) / float64(max(1, s.threads))
	for t := s.queue.first(); t != nil && len(s.open) > 0; t = s.queue.first() {
		w := s.open[0]
		limit := min(w.load+fullWeight, w.capacity)
		if !s.hasRoom(w, limit) {
			return
		}
		for n, partners := share*float64(w.Threads), 1; t != nil; t = s.queue.first() {
			s.queue.dropFirst()
			s.assign(t, w)
			if n--; n < 1 {
				break
			}
			if s.hasRoom(w, limit) {
				continue
			}
			if partners++; partners > mostPartners || !s.settings.Adapts || !arePartners(t, s.queue.first()) {
				break
			}
		}
	}
}

// hasRoom reports whether a worker whose load should stay under a limit may have another root.
func (s *State) hasRoom(w *Worker, limit int64) bool {
	return math.IsInf(s.settings.Saturation, 1) || w.load < limit && !s.hasItsShare(w)
}

// hasItsShare keeps the first worker with room from taking all small tasks, and
// so all that follows from them, while the news of other workers is on its way.
func (s *State) hasItsShare(w *Worker) bool {
	tasks := len(w.tasks) - w.seceded
	weightIfLarge := int64(tasks) * fullWeight
	return weightIfLarge > max(w.load, w.capacity) && tasks*s.threads >= (s.counts[Queued]+s.counts[Processing])*w.Threads
}

// arePartners reports whether a task of few inputs needs both. One worker must hold
// them in the end, so giving it both at once takes no more memory and saves a transfer.
func arePartners(t, next *Task) bool {
	return next != nil && slices.ContainsFunc(t.dependents[:min(len(t.dependents), mostPartners)], func(d *Task) bool {
		return len(d.inputs) <= mostPartners && slices.Contains(d.inputs, next)
	})
}

func (s *State) weightOf(t *Task) int32 {
	// Suspects travel in small company, or all that shared a place with a killer would share its blame.
	if t.rare != nil && t.rare.deaths > 0 {
		return fullWeight
	}
	g := t.group
	if g.round == s.round {
		return g.weight
	}
	g.round, g.weight = s.round, fullWeight
	if !s.settings.Adapts || g.finished == 0 {
		return g.weight
	}
	bytes, least := g.bytes, leastWeight
	for range lookAhead {
		if len(t.dependents) == 0 {
			break
		}
		// A step of few tasks, such as a final sum, cannot pile up.
		if t = t.dependents[0]; t.group.size <= 2*s.threads {
			break
		}
		if t.group.finished == 0 && t.group.given > 0 {
			return g.weight
		}
		// A step that has not begun may need any number of these. As many again as it has waited for are safe.
		if t.group.finished == 0 {
			least = max(least, fullWeight*2*s.threads/g.finished)
			break
		}
		bytes = max(bytes, t.group.bytes)
	}
	share := max(s.estimate(g.prefix)/placeSeconds, bytes/placeBytes)
	g.weight = int32(min(max(float64(least), share*fullWeight), fullWeight))
	return g.weight
}

func (s *State) assign(t *Task, w *Worker) {
	if s.refuseOversized(t, w) {
		return
	}
	s.runs++
	t.group.given++
	t.worker, t.Run, t.place, t.weight, t.cost = w, s.runs, int32(len(w.tasks)), s.weightOf(t), s.estimate(t.group.prefix)
	w.tasks, w.active = append(w.tasks, t), true
	s.running.add(t, s.counts[Processing])
	s.burden(w, int64(t.weight), t.cost)
	if t.actor {
		w.actors++
	}
	s.move(t, Processing)
	s.out.Compute(w, t)
}

func (s *State) refuseOversized(t *Task, w *Worker) bool {
	var bytes int64
	for _, input := range t.inputs {
		bytes += input.bytes
	}
	if !s.settings.RefusesOversized || w.MemoryLimit == 0 || bytes <= w.MemoryLimit {
		return false
	}
	advice := ""
	if t.living == 0 {
		advice = " If this is compute() of a large collection, write it to storage, or reduce it first."
	}
	oversized := wire.Raise("MemoryError", "Task %s has %s worth of input dependencies, but worker %s has memory_limit set to %s.%s",
		t.Key, spec.FormatBytes(bytes), w.Address, spec.FormatBytes(w.MemoryLimit), advice)
	s.raise(t, w, oversized, oversized.Error())
	s.settle()
	return true
}

func (s *State) burden(w *Worker, weight int64, seconds float64) {
	w.load, w.occupancy = w.load+weight, w.occupancy+seconds
	if w.load == 0 {
		w.occupancy = 0 // sums of floats drift
	}
	if w.heapIndex >= 0 {
		heap.Fix(&s.open, w.heapIndex)
	}
}

// unburden takes a task's weight from its worker, and ends any attempt to steal it.
func (s *State) unburden(t *Task) {
	s.endTheft(t)
	s.burden(t.worker, -int64(t.weight), -t.cost)
	t.weight, t.cost = 0, 0
}

// unassign takes a task from its worker, with no word to that. Its caller gives it a new status.
func (s *State) unassign(t *Task) {
	s.unburden(t)
	w := t.worker
	s.running.remove(t)
	w.tasks = without(w.tasks, t)
	if t.seceded {
		w.seceded--
	}
	if t.actor {
		w.actors--
	}
	t.worker, t.seceded, t.started = nil, false, false
}
