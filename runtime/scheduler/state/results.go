package state

import "github.com/daskform/terraform-provider-dask/runtime/wire"

// Result is a worker's word on a run that succeeded.
type Result struct {
	Run     uint64
	Bytes   int64
	Seconds float64
	// PickledType is kept only for the call.
	PickledType []byte
}

// current reports whether a worker speaks of the task's present run. t may be nil.
func (t *Task) current(w *Worker, run uint64) bool { return t != nil && t.worker == w && t.Run == run }

// Finish takes in a result, and reports whether it was still wanted. key is the task's msgpack.
func (s *State) Finish(w *Worker, key []byte, result Result) (*Task, bool) {
	t := s.lookupRun(key, result.Run)
	if !t.current(w, result.Run) {
		s.dismiss(w, t, key, result.Run)
		return t, false
	}
	s.unassign(t)
	s.learnDuration(t.group.prefix, result.Seconds)
	t.group.tally.Seconds += max(0, result.Seconds)
	t.bytes = result.Bytes
	t.group.finished++
	t.group.bytes = max(float64(result.Bytes), 0.99*t.group.bytes)
	s.addHolder(t, w)
	if t.actor {
		t.more().home = w
		w.actors++
	}
	s.move(t, Memory)
	s.announce(t, result.PickledType)
	s.touch(t)
	s.settle()
	return t, true
}

// dismiss answers the end of a run that is not the task's present one.
func (s *State) dismiss(w *Worker, t *Task, key []byte, run uint64) {
	switch {
	case w.gone:
	case t == nil || t.worker != w:
		// A stock worker never again fetches an input that is freed under a task.
		if t == nil || !t.IsOn(w) && !t.isUsedOn(w) {
			s.out.Free(w, Key(key))
		}
	case t.more().doubted == run:
		// To start over again could go on for ever, each answer one run behind.
		// If the worker has the result it now answers with the present number.
		s.out.Compute(w, t)
	default:
		// A worker that resumes a cancelled run keeps its old number, and may never answer the new one.
		t.rare.doubted = t.Run
		s.reschedule(t)
		s.settle()
	}
}

// endDoubt is for when the results of earlier runs will no longer do.
func (t *Task) endDoubt() {
	if t.rare != nil {
		t.rare.doubted = 0
	}
}

// Fail takes in a run that raised, and reports whether it was still wanted.
func (s *State) Fail(w *Worker, key []byte, run uint64, exception, traceback wire.Value) (*Task, bool) {
	t := s.Lookup(key)
	switch {
	case !t.current(w, run):
		s.dismiss(w, t, key, run)
		return t, false
	case s.hadStaleTransfers(t):
		t.rare.redone = true
		s.redoShuffle(t)
	case t.rules != nil && t.more().retried < t.rules.Retries:
		t.rare.retried++
		s.reschedule(t)
	default:
		s.fail(t, &Failure{Cause: t.Key, Exception: exception, Traceback: traceback})
	}
	s.settle()
	return t, true
}

// Reschedule is for a task that asks to run somewhere else.
func (s *State) Reschedule(w *Worker, key Key) {
	if t := s.tasks[key]; t != nil && t.worker == w {
		s.reschedule(t)
		s.settle()
	}
}

func (s *State) reschedule(t *Task) {
	s.withdraw(t)
	s.move(t, Waiting)
	s.touch(t)
}

// Secede frees the thread of a task that goes on, as while it waits for tasks of its own.
func (s *State) Secede(w *Worker, key Key, run uint64) {
	if t := s.tasks[key]; t.current(w, run) && !t.seceded {
		s.unburden(t)
		t.seceded, t.started = true, true
		w.seceded++
	}
}

// Executing takes in, from a heartbeat, for how many seconds a task has run.
func (s *State) Executing(w *Worker, key []byte, seconds float64) {
	if t := s.Lookup(key); t != nil && t.worker == w && !t.seceded {
		t.started = true
		s.learnRunning(t.group.prefix, seconds)
	}
}

// MeasureBandwidth takes in a worker's own estimate, in bytes a second.
func (s *State) MeasureBandwidth(bandwidth float64) {
	if bandwidth > 0 {
		s.settings.Bandwidth += (bandwidth - s.settings.Bandwidth) / float64(max(1, len(s.workers)))
	}
}
