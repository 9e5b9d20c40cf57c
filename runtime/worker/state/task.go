package state

import (
	"cmp"
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// Status is where a task stands.
type Status uint8

// The statuses, which are Dask's.
const (
	Released Status = iota
	Waiting
	Ready
	Constrained
	Executing
	LongRunning
	Cancelled
	Rescheduled
	Erred
	Memory
	Fetch
	Flight
	Missing
	Forgotten
	statuses
)

// String is Dask's name for it.
func (s Status) String() string {
	return [...]string{
		"released", "waiting", "ready", "constrained", "executing", "long-running", "cancelled",
		"rescheduled", "error", "memory", "fetch", "flight", "missing", "forgotten",
	}[s]
}

// Priority orders runs, the lowest first.
type Priority [3]float64

// Task is one key. Callers may read it until their next stimulus.
type Task struct {
	Key Key
	// Bytes is the size of its result, if that is known.
	Bytes  int64
	status Status

	// held is whether the host has its result, and copied whether that came from elsewhere.
	held, copied bool
	// wanted is the run that the scheduler waits for, and active the one in the host. They differ once that is cancelled.
	wanted, active *Run
	// needed counts the wanted runs that have it as an input. waiters are those that lacked it, and may have ended.
	needed  int
	waiters []*Run
	// droppedAfter is the number of runs that had been handed over when its result was last dropped.
	droppedAfter uint64
	remote
}

// Run is one order to compute a task.
type Run struct {
	// ID is the scheduler's, and is never used twice.
	ID          uint64
	Priority    Priority
	Resources   map[string]float64
	Spec        wire.Pickled
	Annotations wire.Value
	Actor       bool

	// The state sets these.
	Task      *Task
	Inputs    []*Task
	Transfers []Transfer

	// lacking counts the inputs that it waits for.
	lacking int
	// queue is the heap that it is in, if any.
	queue *runHeap
	place int
	// turn numbers the times that runs were handed to the host.
	turn     uint64
	handedAt float64
	// started is set once a recall has not brought it back.
	started, seceded, askedBack bool
}

// Status is where the task stands.
func (t *Task) Status() Status { return t.status }

// Run is the one that is wanted, or else one that goes on, or nil.
func (t *Task) Run() *Run { return cmp.Or(t.wanted, t.active) }

func (r *Run) isWanted() bool { return r.Task.wanted == r }

// settle moves a task to the status that its facts call for.
func (s *State) settle(t *Task) {
	if t.held && t.wanted != nil {
		s.out.AlreadyHas(t.wanted)
		s.withdraw(t.wanted)
	}
	t.abandoned = t.source != nil && (t.abandoned || t.wanted == nil && t.needed == 0)
	switch {
	case t.held:
		s.move(t, Memory)
	case t.abandoned, t.active != nil && t.active != t.wanted:
		s.move(t, Cancelled)
	case t.active != nil:
	case t.source != nil:
		s.move(t, Flight)
	case t.wanted != nil:
		s.line(t.wanted)
	case t.needed > 0:
		s.seek(t)
	case t.status != Forgotten:
		s.move(t, Released)
		s.move(t, Forgotten)
		delete(s.tasks, t.Key)
	}
}

// line has a run wait for its inputs, or for its turn.
func (s *State) line(r *Run) {
	if r.queue != nil || r.lacking > 0 {
		return
	}
	s.move(r.Task, Waiting)
	for _, input := range r.Inputs {
		if !input.held {
			r.lacking++
			input.waiters = append(input.waiters, r)
		}
	}
	switch {
	case r.lacking > 0:
	case len(r.Resources) > 0:
		s.constrained.add(r)
		s.move(r.Task, Constrained)
	default:
		s.ready.add(r)
		s.move(r.Task, Ready)
	}
}

// withdraw ends the scheduler's wait for a run. Its caller settles the task.
func (s *State) withdraw(r *Run) {
	t := r.Task
	t.wanted = nil
	if r.queue != nil {
		r.queue.remove(r)
	}
	if t.active == r && !r.started {
		s.wantsRecall = true
	}
	for _, input := range r.Inputs {
		if input.needed--; input.needed == 0 && !input.held {
			input.waiters = nil
			s.settle(input)
		}
	}
}

// keep takes in that the host has a result.
func (s *State) keep(t *Task, bytes int64, copied bool) {
	t.held, t.Bytes, t.copied, t.holders = true, bytes, copied, nil
	s.settle(t)
	waiters := t.waiters
	t.waiters = nil
	for _, r := range waiters {
		if r.lacking--; r.lacking == 0 && r.isWanted() {
			s.settle(r.Task)
		}
	}
}

func (s *State) task(key []byte) *Task {
	t := s.tasks[Key(key)]
	if t == nil {
		t = &Task{Key: Key(key)}
		s.tasks[t.Key] = t
		s.counts[Released]++
	}
	return t
}

// before puts the later of equals first, as Dask does, so that what follows from a result soon frees it.
func (r *Run) before(other *Run) bool {
	return cmp.Or(slices.Compare(r.Priority[:], other.Priority[:]), cmp.Compare(other.ID, r.ID)) < 0
}
