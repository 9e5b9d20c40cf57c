package state

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

type failer interface {
	Fatalf(format string, args ...any)
}

// world is a cluster around a State, in simulated time. It plays the server's part too.
type world struct {
	t      failer
	s      *State
	now    time.Duration
	events []event
	// chance is nil in a world whose delays are all the same.
	chance *rand.Rand

	recipes map[Key]*recipe
	steps   map[string][]*recipe
	workers []*simWorker
	futures map[*Client]map[Key]*future
	runs    map[int64]*simShuffle

	dispatchDue, replacesDead bool
	nextTick                  time.Duration
	deaths                    int
	peakBytes                 int64

	script, trace strings.Builder
	quiet         bool
}

type event struct {
	at time.Duration
	do func()
}

// recipe is what a key truly is, in whichever graph it comes.
type recipe struct {
	key      Key
	name     string
	inputs   []*recipe
	duration time.Duration
	bytes    int64
	rules    *Rules
	// fails is how many of its runs raise, and failed how many have.
	fails, failed                         int
	kills, secedes, actor, data, producer bool
	scattered                             bool
	// shuffle is set for the transfers, barrier and outputs of one.
	shuffle string
	role    role
	index   int
	value   uint64
}

// future is what a client has been told of a key.
type future struct{ status Status }

const tick = 100 * time.Millisecond

func newWorld(t failer) *world {
	w := &world{
		t: t, recipes: map[Key]*recipe{}, steps: map[string][]*recipe{},
		futures: map[*Client]map[Key]*future{}, runs: map[int64]*simShuffle{},
	}
	w.s = New(Defaults(), w)
	return w
}

func combine(key Key, inputs []uint64) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(key))
	sum := hash.Sum64()
	for _, input := range inputs {
		sum = sum*31 + input
	}
	return sum
}

func (w *world) must(holds bool, format string, args ...any) {
	if !holds {
		w.fail(format, args...)
	}
}

func (w *world) fail(format string, args ...any) {
	trace := w.trace.String()
	w.t.Fatalf("%s\n---- after\n%s---- and lately\n%s", fmt.Sprintf(format, args...), &w.script, trace[max(0, len(trace)-3000):])
}

func (w *world) note(format string, args ...any) {
	if !w.quiet {
		fmt.Fprintf(&w.trace, "%s %s\n", w.now.Round(time.Millisecond), fmt.Sprintf(format, args...))
	}
}

func (w *world) at(at time.Duration, do func()) {
	i := sort.Search(len(w.events), func(i int) bool { return w.events[i].at > at })
	w.events = slices.Insert(w.events, i, event{at, do})
}

func (w *world) sometimes(oneIn int) bool { return w.chance != nil && w.chance.IntN(oneIn) == 0 }

func (w *world) delay() time.Duration {
	if w.chance == nil {
		return time.Millisecond
	}
	return time.Millisecond << w.chance.IntN(8)
}

// stream delivers late, but in order.
type stream struct{ last time.Duration }

func (w *world) send(on *stream, deliver func()) {
	on.last = max(on.last, w.now+w.delay())
	w.at(on.last, deliver)
}

// stimulate tells the state something. Several stimuli may share a Dispatch.
func (w *world) stimulate(stimulus func()) {
	w.s.Now = 1 + w.now.Seconds()
	stimulus()
	w.check()
	if w.dispatchDue {
		return
	}
	w.dispatchDue = true
	at := w.now
	if w.sometimes(3) {
		at += w.delay()
	}
	w.at(at, func() {
		w.dispatchDue = false
		w.s.Dispatch()
		w.check()
		w.checkDispatched()
	})
}

func (w *world) run(duration time.Duration) {
	for end := w.now + duration; ; {
		switch {
		case len(w.events) > 0 && w.events[0].at <= min(end, w.nextTick):
			next := w.events[0]
			w.events, w.now = w.events[1:], next.at
			next.do()
		case w.nextTick <= end:
			w.now, w.nextTick = w.nextTick, w.nextTick+tick
			w.tick()
		default:
			w.now = end
			return
		}
	}
}

// tick is what the server and the workers do at intervals.
func (w *world) tick() {
	for _, worker := range w.workers {
		worker.tick()
	}
	w.stimulate(func() {
		for _, worker := range slices.Clone(w.s.Workers()) {
			if !worker.Takes() {
				w.s.Relieve(worker)
			}
			if worker.Draining() {
				w.drain(worker)
			}
		}
		w.s.Steal()
		if w.now%(2*time.Second) == 0 || w.sometimes(3) {
			w.s.ReduceReplicas()
		}
	})
}

func (w *world) drain(leaver *Worker) {
	last := leaver.LastCopies()
	if len(last) == 0 && !w.s.Busy(leaver) {
		w.note("%s has drained", leaver.Name)
		simOf(leaver).dead = true
		w.s.RemoveWorker(leaver, true)
		return
	}
	if i := slices.IndexFunc(w.s.Workers(), (*Worker).Takes); i >= 0 {
		for _, t := range last {
			if !t.IsActor() {
				simOf(w.s.Workers()[i]).fetch(w.recipes[t.Key], true)
			}
		}
	}
}

// settle runs until nothing has been under way for two ticks.
func (w *world) settle() {
	for deadline, calm := w.now+10*time.Minute, 0; calm < 2; calm++ {
		w.run(w.nextTick - w.now)
		if slices.ContainsFunc(w.workers, (*simWorker).busy) || len(w.s.ready) > 0 || len(w.s.open) > 0 && w.s.Count(Queued) > 0 {
			calm = -1
		}
		w.must(w.now < deadline, "it never settles")
	}
}

func (w *world) nameOf(key Key) string { return w.recipes[key].name }

// Compute and the methods after it make the world an Outbox.
func (w *world) Compute(worker *Worker, t *Task) {
	w.note("%s gets %s", worker.Name, w.nameOf(t.Key))
	w.checkAssignment(worker, t)
	r, run, priority := w.recipes[t.Key], t.Run, t.Priority
	sim := simOf(worker)
	sim.mostTasks = max(sim.mostTasks, len(worker.Tasks()))
	sim.hear(func() { sim.compute(r, run, priority) })
}

func (w *world) Free(worker *Worker, key Key) {
	if w.chance != nil {
		w.note("%s must free %s", worker.Name, w.nameOf(key))
	}
	simOf(worker).hear(func() { simOf(worker).free(w.recipes[key]) })
}

func (w *world) DropReplica(worker *Worker, key Key) {
	w.note("%s must drop %s", worker.Name, w.nameOf(key))
	simOf(worker).hear(func() { simOf(worker).dropReplica(w.recipes[key]) })
}

func (w *world) AskBack(worker *Worker, t *Task) {
	w.note("%s is asked for %s", worker.Name, w.nameOf(t.Key))
	r, run := w.recipes[t.Key], t.Run
	simOf(worker).hear(func() { simOf(worker).giveBack(r, run) })
}

func (w *world) FailShuffle(worker *Worker, id string, run int64, why string) {
	w.note("%s hears that %s", worker.Name, why)
	simOf(worker).hear(func() { simOf(worker).failShuffle(id, run) })
}

func (w *world) tell(c *Client, key Key, news future) {
	if c.ID != FireAndForget {
		w.must(w.futures[c][key] != nil, "%s hears of %s, which it does not want", c.ID, key)
		*w.futures[c][key] = news
	}
}

func (w *world) Finished(c *Client, t *Task, _ []byte) { w.tell(c, t.Key, future{status: Memory}) }

func (w *world) Failed(c *Client, key Key, failure *Failure) {
	cause, exception := w.recipes[failure.Cause], string(failure.Exception.Raw())
	var class string
	switch {
	case exception == string(wire.Encode(valueError).Raw()):
		class = valueError
		w.must(cause.rules == nil || cause.failed > cause.rules.Retries, "%s had retries left", cause.name)
	case strings.Contains(exception, "KilledWorker"):
		class = "KilledWorker"
		w.must(w.deaths > w.s.settings.AllowedFailures, "%s is blamed after %d deaths", cause.name, w.deaths)
	case strings.Contains(exception, "MemoryError"):
		class = "MemoryError"
	case cause.actor && strings.Contains(exception, "Actor was lost"):
		class = "the loss of an actor"
	default:
		w.fail("%s fails with %q from %s", key, exception, cause.name)
	}
	w.note("%s hears that %s failed, by %s in %s", c.ID, w.nameOf(key), class, cause.name)
	w.must(w.recipes[key].restsOn(func(r *recipe) bool { return r == cause }), "%s does not need %s", key, cause.name)
	w.tell(c, key, future{status: Erred})
}

func (w *world) Lost(c *Client, key Key) {
	w.note("%s hears that %s is lost", c.ID, w.nameOf(key))
	w.tell(c, key, future{})
}

func (w *world) Retried(c *Client, key Key) {
	w.note("%s hears that %s is retried", c.ID, w.nameOf(key))
	w.tell(c, key, future{})
}

func (w *world) Cancelled(c *Client, keys []Key, why Cancellation) {
	for _, key := range keys {
		w.note("%s hears that %s is cancelled: %s", c.ID, w.nameOf(key), why.Reason)
		if why == lostInputs {
			w.must(w.recipes[key].restsOn(func(r *recipe) bool { return r.data || r.scattered }), "%s could have been computed", key)
		}
		w.tell(c, key, future{})
		delete(w.futures[c], key)
	}
}

// restsOn reports whether it, or anything that it needs, passes a test.
func (r *recipe) restsOn(test func(*recipe) bool) bool {
	seen := map[*recipe]bool{}
	var visit func(*recipe) bool
	visit = func(r *recipe) bool {
		if seen[r] {
			return false
		}
		seen[r] = true
		return test(r) || slices.ContainsFunc(r.inputs, visit)
	}
	return visit(r)
}
