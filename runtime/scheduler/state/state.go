// Package state is the Go scheduler's state machine. It does no I/O and reads no
// clock: the caller tells it what happened, and it tells an Outbox what to send.
//
// Each stimulus changes counts, and settle then moves every task that those
// touched to the state that its counts call for. Tasks that have become ready go
// to workers only in Dispatch, so that one batch of news gives one batch of work.
package state

import (
	"github.com/daskform/terraform-provider-dask/runtime/internal/ring"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// Key names a task.
type Key = wire.Key

// Settings are Dask's own, with times in seconds.
type Settings struct {
	AllowedFailures int
	// Saturation is how many root tasks a thread may have, or +Inf for all.
	Saturation float64
	// Adapts lets many small tasks share a place that Saturation gives to one.
	Adapts bool
	// A group with fewer than RootishGroups groups as inputs, of fewer than RootishInputs tasks in all, is of root tasks.
	RootishGroups, RootishInputs int
	Bandwidth                    float64
	DefaultBytes                 int64
	UnknownDuration              float64
	// Durations are first guesses, by prefix.
	Durations map[string]float64
	// RefusesOversized fails a task whose inputs are larger than its worker's memory.
	RefusesOversized bool
	// LogLength is how many transitions are kept for Story.
	LogLength int
}

// Defaults are the settings of a Dask with no configuration.
func Defaults() Settings {
	return Settings{
		AllowedFailures: 3, Saturation: 1.1, Adapts: true, RootishGroups: 5, RootishInputs: 5,
		Bandwidth: 100e6, DefaultBytes: 1024, UnknownDuration: 0.5, RefusesOversized: true, LogLength: 1000,
	}
}

// Outbox takes all that the state says to its peers. It must not call back.
type Outbox interface {
	Compute(w *Worker, t *Task)
	// Free cancels a task on a worker, or drops its result.
	Free(w *Worker, key Key)
	// DropReplica asks the same of a spare copy, which the worker may keep.
	DropReplica(w *Worker, key Key)
	// AskBack asks a worker to give up a task that has not started.
	AskBack(w *Worker, t *Task)
	FailShuffle(w *Worker, id string, run int64, why string)

	// Finished has the result's pickled type if that is at hand. It may be kept only for the call.
	Finished(c *Client, t *Task, pickledType []byte)
	Failed(c *Client, key Key, failure *Failure)
	Lost(c *Client, key Key)
	Retried(c *Client, key Key)
	Cancelled(c *Client, keys []Key, why Cancellation)
}

// State is all tasks, workers and clients. It is not safe for concurrent use.
type State struct {
	settings Settings
	out      Outbox
	// Now is the time of the stimulus, in seconds since 1970. The caller sets it.
	Now float64

	tasks    map[Key]*Task
	groups   map[string]*group
	prefixes map[string]*prefix
	tallies  map[string]*Tally
	clients  map[string]*Client
	shuffles map[string]*shuffle

	workers   []*Worker
	byAddress map[string]*Worker
	// departed are the addresses of those removed since TakeDepartures.
	departed []string
	// open has the workers that take any task, the least loaded first.
	open workerHeap
	// staff changes whenever the set of workers that take tasks does.
	staff   int
	threads int

	// touched are the tasks that settle has yet to look at, and ready those that Dispatch has.
	touched, ready []*Task
	running        runIndex
	queue          queue
	// parked are the tasks that any worker could run, while there is none.
	parked       parking
	restrictions map[string]*restriction
	replicated   map[*Task]struct{}
	counts       [statuses]int

	generation, generationAt float64
	created, runs            uint64
	shuffleRuns              int64
	// mostTasks is the most that there have been since the last shrink.
	mostTasks int
	// round numbers the calls of Dispatch, and turn spreads choices between equals.
	round, turn int
	// search is where among the workers the last search for suited ones ended.
	search int
	// costsStale is set when a prefix's duration has moved far from what its running tasks were given.
	costsStale bool
	candidates []*Worker
	log        ring.Ring[Transition]
}

// New returns a state with no tasks and no workers.
func New(settings Settings, out Outbox) *State {
	return &State{
		settings: settings, out: out, staff: 1, running: make(runIndex, 1),
		tasks: map[Key]*Task{}, groups: map[string]*group{}, prefixes: map[string]*prefix{}, tallies: map[string]*Tally{},
		clients: map[string]*Client{}, shuffles: map[string]*shuffle{}, byAddress: map[string]*Worker{},
		restrictions: map[string]*restriction{}, replicated: map[*Task]struct{}{},
		log: ring.New[Transition](settings.LogLength),
	}
}

// Task returns nil for a key that is not known.
func (s *State) Task(key Key) *Task { return s.tasks[key] }

// Lookup is Task, without making a key of some msgpack.
func (s *State) Lookup(key []byte) *Task { return s.tasks[Key(key)] }

// Tasks are all that are known. The caller must not change the map.
func (s *State) Tasks() map[Key]*Task { return s.tasks }

// Count is how many tasks have a status.
func (s *State) Count(status Status) int { return s.counts[status] }
