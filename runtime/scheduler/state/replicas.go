package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

func (s *State) size(t *Task) int64 {
	if t.bytes < 0 {
		return s.settings.DefaultBytes
	}
	return t.bytes
}

func (s *State) addHolder(t *Task, w *Worker) {
	if t.IsOn(w) {
		return
	}
	t.holders, w.held = append(t.holders, holder{w, len(w.held)}), append(w.held, t)
	w.bytes += s.size(t)
	if len(t.holders) == 2 {
		s.replicated[t] = struct{}{}
	}
}

func (s *State) removeHolder(t *Task, i int) {
	w, place := t.holders[i].worker, t.holders[i].place
	last := len(w.held) - 1
	moved := w.held[last]
	w.held[place], moved.holders[moved.holderIndex(w)].place = moved, place
	w.held[last], w.held = nil, w.held[:last]
	w.bytes -= s.size(t)
	if t.holders = slices.Delete(t.holders, i, i+1); len(t.holders) == 1 {
		delete(s.replicated, t)
	}
}

// AddCopy takes in that a worker has fetched a result.
func (s *State) AddCopy(w *Worker, key []byte) {
	switch t := s.Lookup(key); {
	case w.gone:
	case t != nil && t.status == Memory:
		s.addHolder(t, w)
	// The worker answers a task whose result it already has as if it had run it.
	case t == nil || t.worker != w:
		s.out.DropReplica(w, Key(key))
	}
}

// LoseCopy takes in that a worker no longer has a result.
func (s *State) LoseCopy(w *Worker, key []byte) {
	if t := s.Lookup(key); t != nil && t.IsOn(w) {
		s.loseCopy(t, w)
		s.settle()
		// A scatter does not go by the stream, so this may be old news of an earlier copy.
		if t.scattered && !t.isUsedOn(w) {
			s.out.DropReplica(w, t.Key)
		}
	}
}

func (s *State) loseCopy(t *Task, w *Worker) {
	s.removeHolder(t, t.holderIndex(w))
	switch {
	case t.actor && t.rare.home == w:
		lost := wire.Raise("RuntimeError", "Worker holding Actor was lost")
		s.raise(t, w, lost, lost.Error())
	case len(t.holders) == 0:
		s.release(t)
	}
}

// DropCopy removes a spare copy, and reports whether it was one. A copy that a task
// there uses is not: a stock worker that is asked for the input of a running task shuts down.
func (s *State) DropCopy(t *Task, w *Worker) bool {
	return !t.isUsedOn(w) && s.dropUnused(t, w)
}

func (t *Task) isUsedOn(w *Worker) bool {
	return t.status == Memory && t.needing > 0 && slices.ContainsFunc(t.dependents, func(d *Task) bool { return d.worker == w })
}

func (s *State) dropUnused(t *Task, w *Worker) bool {
	i := t.holderIndex(w)
	if i < 0 || t.actor || !t.staysWithout(w) {
		return false
	}
	s.removeHolder(t, i)
	s.out.DropReplica(w, t.Key)
	return true
}

// staysWithout reports whether another worker has the result, and is no more about to leave than this one.
func (t *Task) staysWithout(w *Worker) bool {
	return slices.ContainsFunc(t.holders, func(h holder) bool { return h.worker != w && (!h.worker.draining || w.draining) })
}

// ReduceReplicas drops the copies that no task needs, those on the fullest workers first.
func (s *State) ReduceReplicas() {
	for _, t := range slices.SortedFunc(maps.Keys(s.replicated), byPriority) {
		using, unplaced := map[*Worker]bool{}, 0
		if t.needing > 0 {
			for _, d := range t.dependents {
				if d.worker != nil {
					using[d.worker] = true
				} else if d.status.active() {
					unplaced++
				}
			}
		}
		var idle []*Worker
		for _, h := range t.holders {
			if !using[h.worker] {
				idle = append(idle, h.worker)
			}
		}
		slices.SortFunc(idle, func(a, b *Worker) int { return cmp.Or(cmp.Compare(b.bytes, a.bytes), cmp.Compare(a.serial, b.serial)) })
		for _, w := range idle {
			if len(t.holders) > max(1, len(using)+unplaced) {
				s.dropUnused(t, w)
			}
		}
	}
}

// LastCopies are the results that would be lost if a worker went, with all others that drain.
func (w *Worker) LastCopies() (last []*Task) {
	for _, t := range w.held {
		stays := slices.ContainsFunc(t.holders, func(h holder) bool { return h.worker != w && !h.worker.draining })
		if t.actor && t.rare.home == w || !t.actor && !stays {
			last = append(last, t)
		}
	}
	return last
}
