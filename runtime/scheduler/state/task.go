package state

import (
	"cmp"
	"iter"
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// Status is where a task stands.
type Status uint8

// The statuses. Those from Waiting to Processing are active: the task is on its way to a result.
const (
	Released Status = iota
	Waiting
	// Ready lasts only until Dispatch.
	Ready
	Queued
	NoWorker
	Processing
	Memory
	Erred
	Forgotten
	statuses
)

// String is Dask's name for it.
func (s Status) String() string {
	return [...]string{"released", "waiting", "waiting", "queued", "no-worker", "processing", "memory", "erred", "forgotten"}[s]
}

func (s Status) active() bool { return s >= Waiting && s <= Processing }

// Priority orders tasks, the lowest first.
type Priority struct {
	// User is the negative of what the user gave.
	User, Generation, Order float64
}

// Rules are a task's annotations. Tasks that have the same may share them, and they never change.
type Rules struct {
	// Annotations are for the worker, and absent or a map.
	Annotations wire.Value
	// Workers are addresses, names and hosts, any of which will do.
	Workers []string
	// Resources with an amount that is NaN are ones that no worker has.
	Resources map[string]float64
	// Loose lets the task run anywhere when no worker suits it.
	Loose    bool
	Retries  int
	Priority *float64

	restriction *restriction
}

// Failure is why a task, and each that needs it, has no result.
type Failure struct {
	// Cause is the task that failed first.
	Cause Key
	// Exception and Traceback are as a client takes them.
	Exception, Traceback wire.Value
}

// Task is one key. Callers may read it until their next stimulus.
type Task struct {
	Key      Key
	Priority Priority
	// Run numbers each time that a worker was given it.
	Run uint64

	status Status
	// needing counts the active dependents, and missing the inputs that are not in memory.
	needing, missing int32
	// living counts the dependents that are not forgotten. Others are dropped from the slice now and then.
	living int32
	// place is its index among its worker's tasks or in its parking, and weight what it adds to that worker's load.
	place, weight int32

	isTouched, producer, actor, scattered bool
	// These are about its present run.
	seceded, started, askedBack bool

	// serial breaks ties between equal priorities.
	serial     uint64
	bytes      int64
	cost       float64
	header     []byte
	group      *group
	rules      *Rules
	worker     *Worker
	inputs     []*Task
	dependents []*Task
	holders    []holder
	wanters    []*Client
	rare       *rare

	// Most tasks need no more room than this for the slices above.
	oneHolder    [1]holder
	oneWanter    [1]*Client
	oneDependent [1]*Task
}

// rare is what few tasks have.
type rare struct {
	buffers [][]byte
	failure *Failure
	// retried and deaths count its failures, and the workers that died under it.
	retried, deaths int
	// thief gets the task if its worker gives it up.
	thief *Worker
	// home is where an actor lives. Other workers may hold handles to it.
	home *Worker
	// pin is the one worker that has a shuffle output's data.
	pin     *Worker
	parking *parking
	// doubted is a run that was withdrawn only because an earlier one answered in its place.
	doubted uint64
	// shuffleOutput tasks are never queued: most only learn where they must run.
	shuffleOutput bool
	// redone is set on a barrier whose transfers were done again for want of a run.
	redone bool
}

// holder is a worker that has a result, with the result's index among that worker's.
type holder struct {
	worker *Worker
	place  int
}

func (t *Task) more() *rare {
	if t.rare == nil {
		t.rare = &rare{}
	}
	return t.rare
}

// Status is where the task stands.
func (t *Task) Status() Status { return t.status }

// Spec is what a worker runs. Its header is nil for scattered data.
func (t *Task) Spec() wire.Pickled {
	if t.rare == nil {
		return wire.Pickled{Header: t.header}
	}
	return wire.Pickled{Header: t.header, Buffers: t.rare.buffers}
}

// Replaceable reports whether its result could be computed again.
func (t *Task) Replaceable() bool { return t.header != nil && !t.actor }

// IsActor reports whether its result is an object that stays on its worker.
func (t *Task) IsActor() bool { return t.actor }

// Rules are nil for a task with no annotations.
func (t *Task) Rules() *Rules { return t.rules }

// Inputs are the tasks that it depends on.
func (t *Task) Inputs() []*Task { return t.inputs }

// Worker is the one that it is processing on, if any.
func (t *Task) Worker() *Worker { return t.worker }

// Bytes is the size of its last result, or -1.
func (t *Task) Bytes() int64 { return t.bytes }

// Prefix is the name that tasks of its kind share.
func (t *Task) Prefix() string { return t.group.prefix.name }

// Failure is nil unless it has erred.
func (t *Task) Failure() *Failure {
	if t.rare == nil {
		return nil
	}
	return t.rare.failure
}

// Copies is how many workers hold its result.
func (t *Task) Copies() int { return len(t.holders) }

// Holder returns one of those, from 0.
func (t *Task) Holder(i int) *Worker { return t.holders[i].worker }

// Addresses are those of its holders.
func (t *Task) Addresses() []string {
	addresses := make([]string, len(t.holders))
	for i, h := range t.holders {
		addresses[i] = h.worker.Address
	}
	return addresses
}

// IsOn reports whether a worker holds its result.
func (t *Task) IsOn(w *Worker) bool { return t.holderIndex(w) >= 0 }

func (t *Task) holderIndex(w *Worker) int {
	for i := range t.holders {
		if t.holders[i].worker == w {
			return i
		}
	}
	return -1
}

func (t *Task) needed() bool { return t.needing > 0 || len(t.wanters) > 0 }

func (t *Task) pin() *Worker {
	if t.rare == nil {
		return nil
	}
	return t.rare.pin
}

// livingDependents must not be in use while a task is forgotten.
func (t *Task) livingDependents() iter.Seq[*Task] {
	return func(yield func(*Task) bool) {
		for _, d := range t.dependents {
			if d.status != Forgotten && !yield(d) {
				return
			}
		}
	}
}

func (t *Task) loseDependent() {
	if t.living--; len(t.dependents) > 2*int(t.living)+8 {
		t.dependents = slices.DeleteFunc(t.dependents, func(d *Task) bool { return d.status == Forgotten })
	}
}

func byPriority(a, b *Task) int {
	switch p, q := &a.Priority, &b.Priority; {
	case p.User != q.User:
		return cmp.Compare(p.User, q.User)
	case p.Generation != q.Generation:
		return cmp.Compare(p.Generation, q.Generation)
	case p.Order < q.Order:
		return -1
	case p.Order > q.Order:
		return 1
	}
	return cmp.Compare(a.serial, b.serial)
}
