// Package state is the Go worker's state machine. It does no I/O and reads no clock: the
// caller tells it what the scheduler and the Python host said, and it tells an Outbox what to send.
//
// The host does one thing at a time for a key: it runs a task, or fetches a result. Neither
// can be stopped, so one that is no longer wanted goes on, and what it gives is thrown away.
// Nothing is ever resumed, since the key may by then stand for another function.
package state

import (
	"math"

	"github.com/daskform/terraform-provider-dask/runtime/internal/ring"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// Key names a task.
type Key = wire.Key

// Settings are Dask's own.
type Settings struct {
	Address   string
	Threads   int
	Resources map[string]float64
	// MostFetches may be under way at once, of FetchBytes each and FetchingBytes in all.
	MostFetches               int
	FetchBytes, FetchingBytes float64
	// LogLength is how many transitions are kept for Story.
	LogLength int
}

// Outbox takes all that the state says. It must not call back.
type Outbox interface {
	// These are for the host.
	Start(r *Run)
	// Recall asks for all runs that have not started. The answer is Return for each, then Recalled.
	Recall()
	Fetch(peer string, tasks []*Task)
	Drop(key Key)
	// Moved is called only while the state is watched.
	Moved(t *Task, from Status)

	// These are for the scheduler.
	// AlreadyHas answers a run whose result is here.
	AlreadyHas(r *Run)
	Gained(key Key)
	Lost(key Key)
	// Answer says where a task stood when it was asked back. It is given up if it had not started.
	Answer(key Key, run uint64, was Status)
	AskForHolders(keys []Key)
}

// State is all that one worker knows of its tasks. It is not safe for concurrent use.
type State struct {
	settings Settings
	out      Outbox
	// Now is the time of the stimulus, in seconds. The caller sets it.
	Now float64

	tasks  map[Key]*Task
	counts [statuses]int
	// running is false while the host starts, is paused or closes.
	running, watched bool
	log              ring.Ring[Transition]

	ready, constrained runHeap
	pipeline
	transfers
}

// New returns a state with no tasks, which is not running.
func New(settings Settings, out Outbox) *State {
	return &State{
		settings: settings, out: out, tasks: map[Key]*Task{}, log: ring.New[Transition](settings.LogLength),
		pipeline:  pipeline{inHost: map[uint64]*Run{}, pace: horizon, used: map[string]float64{}},
		transfers: transfers{peers: map[string]*peer{}, missing: map[*Task]struct{}{}},
	}
}

// SetRunning takes the host's word.
func (s *State) SetRunning(running bool) {
	if s.running = running; !running && len(s.inHost) > 0 {
		s.wantsRecall = true
	}
}

// SetWatched has each transition reported. Runs are then not pipelined, so that it is true when it is.
func (s *State) SetWatched(watched bool) { s.watched = watched }

// Dispatch gives the host work. Call it after each batch of stimuli, and at Deadline.
func (s *State) Dispatch() {
	s.recallIfStuck()
	if s.running {
		s.feed()
		s.fetch()
	}
	s.findMissing()
}

// Deadline is when Dispatch has something to do though nothing happens, or +Inf.
func (s *State) Deadline() float64 {
	return min(s.recallDue(), s.retryDue(), s.searchDue())
}

var never = math.Inf(1)
