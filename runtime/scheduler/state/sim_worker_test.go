package state

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// simWorker follows Dask's worker_state_machine.py, faults and all.
type simWorker struct {
	*world
	known    *Worker
	in, out  stream
	data     map[*recipe]uint64
	jobs     []*job
	fetching map[*recipe]bool
	shuffles map[string]*simShuffle

	paused, dead   bool
	ran, mostTasks int
}

type job struct {
	*recipe
	run      uint64
	priority Priority
	since    time.Duration

	running, seceded, cancelled, erred bool
	// stranded jobs had an input freed under them, which a stock worker never fetches again.
	stranded bool
}

const valueError = "ValueError"

var (
	errRaised     = errors.New(valueError)
	errReschedule = errors.New("Reschedule")
)

func simOf(w *Worker) *simWorker { return w.Link.(*simWorker) }

func (w *simWorker) hear(handle func()) {
	w.must(!w.known.Gone(), "%s is spoken to after its end", w.known.Name)
	w.send(&w.in, func() {
		if !w.dead {
			handle()
			w.work()
		}
	})
}

func (w *simWorker) say(stimulus func()) {
	w.send(&w.out, func() {
		if !w.known.Gone() {
			w.stimulate(stimulus)
		}
	})
}

func (w *simWorker) after(delay time.Duration, do func()) {
	w.at(w.now+delay, func() {
		if !w.dead {
			do()
			w.work()
		}
	})
}

func (w *simWorker) busy() bool {
	return !w.known.Gone() && (max(w.in.last, w.out.last) >= w.now || len(w.fetching) > 0 ||
		slices.ContainsFunc(w.jobs, func(j *job) bool { return j.running }))
}

func (w *simWorker) die() {
	if w.dead {
		return
	}
	w.note("%s dies", w.known.Name)
	w.dead = true
	w.deaths++
	w.say(func() {
		w.s.RemoveWorker(w.known, false)
		if w.replacesDead {
			w.join(w.known.WorkerInfo)
		}
	})
}

func (w *simWorker) pause(paused bool) {
	w.paused = paused
	w.say(func() { w.s.SetRunning(w.known, !paused) })
	w.work()
}

func (w *simWorker) tick() {
	if w.dead {
		return
	}
	for _, j := range w.jobs {
		if j.running && !j.cancelled {
			w.s.Executing(w.known, []byte(j.key), (w.now - j.since).Seconds())
		}
	}
	w.work()
}

func (w *simWorker) job(r *recipe) *job {
	if i := slices.IndexFunc(w.jobs, func(j *job) bool { return j.recipe == r }); i >= 0 {
		return w.jobs[i]
	}
	return nil
}

func (w *simWorker) forget(j *job) {
	w.jobs = slices.DeleteFunc(w.jobs, func(other *job) bool { return other == j })
}

func (w *simWorker) has(r *recipe) bool {
	_, has := w.data[r]
	return has
}

func (j *job) waits() bool { return !j.running && !j.erred }

func (w *simWorker) awaits(r *recipe) bool {
	return slices.ContainsFunc(w.jobs, func(j *job) bool { return j.waits() && slices.Contains(j.inputs, r) })
}

func (w *simWorker) compute(r *recipe, run uint64, priority Priority) {
	switch j := w.job(r); {
	case w.has(r):
		w.sayFinished(r, run)
	case j == nil:
		w.jobs = append(w.jobs, &job{recipe: r, run: run, priority: priority})
	default:
		if j.cancelled && j.seceded {
			w.say(func() { w.s.Secede(w.known, r.key, run) })
		}
		j.run, j.cancelled, j.erred = run, false, false
	}
}

func (w *simWorker) sayFinished(r *recipe, run uint64) {
	w.say(func() {
		w.s.Finish(w.known, []byte(r.key), Result{Run: run, Bytes: r.bytes, Seconds: r.duration.Seconds()})
	})
}

func (w *simWorker) sayHeld(r *recipe) { w.say(func() { w.s.AddCopy(w.known, []byte(r.key)) }) }

func (w *simWorker) free(r *recipe) {
	if j := w.job(r); j != nil && j.running {
		j.cancelled = true
	} else {
		w.forget(j)
	}
	for _, j := range w.jobs {
		j.stranded = j.stranded || j.waits() && slices.Contains(j.inputs, r)
	}
	if w.has(r) {
		delete(w.data, r)
		w.say(func() { w.s.LoseCopy(w.known, []byte(r.key)) })
	}
}

func (w *simWorker) dropReplica(r *recipe) {
	if !w.has(r) {
		return
	}
	for _, j := range w.jobs {
		if j.running && !j.cancelled && slices.Contains(j.inputs, r) {
			w.fail("%s shuts down: it must drop %s while %s runs", w.known.Name, r.name, j.name)
		}
	}
	if w.sometimes(5) {
		w.sayHeld(r) // as older releases refuse
	} else {
		w.free(r)
	}
}

func (w *simWorker) giveBack(r *recipe, run uint64) {
	j := w.job(r)
	givenUp := j != nil && j.waits()
	if givenUp {
		w.forget(j)
	}
	w.say(func() { w.s.GiveBack(w.known, r.key, run, givenUp) })
}

// source is a peer that the scheduler says has a result, and that does.
func (w *simWorker) source(r *recipe) *simWorker {
	if t := w.s.Task(r.key); t != nil {
		for i := range t.Copies() {
			if peer := simOf(t.Holder(i)); !peer.dead && peer.has(r) {
				return peer
			}
		}
	}
	return nil
}

func (w *simWorker) fetch(r *recipe, toKeep bool) {
	peer := w.source(r)
	if peer == nil || w.fetching[r] || w.has(r) || w.job(r) != nil {
		return
	}
	w.fetching[r] = true
	value := peer.data[r]
	w.after(w.delay()+time.Duration(r.bytes)*10, func() {
		delete(w.fetching, r)
		switch j := w.job(r); {
		case w.has(r) || j != nil && !j.waits():
		case j != nil:
			w.forget(j)
			w.data[r] = value
			w.sayFinished(r, j.run)
		case toKeep || w.awaits(r):
			w.data[r] = value
			w.sayHeld(r)
		}
	})
}

// work fetches what is missing, and starts what it has threads for.
func (w *simWorker) work() {
	if w.paused || w.dead {
		return
	}
	var ready []*job
	threads := w.known.Threads
	for _, j := range w.jobs {
		if j.running && !j.seceded {
			threads--
		}
		complete := j.waits() && !j.stranded && !w.fetching[j.recipe]
		for _, input := range j.inputs {
			if j.waits() && !w.has(input) {
				complete = false
				w.fetch(input, false)
			}
		}
		if complete {
			ready = append(ready, j)
		}
	}
	for ; threads > 0 && len(ready) > 0; threads-- {
		first := slices.MinFunc(ready, func(a, b *job) int {
			p, q := a.priority, b.priority
			return cmp.Or(cmp.Compare(p.User, q.User), cmp.Compare(p.Generation, q.Generation), cmp.Compare(p.Order, q.Order))
		})
		ready = slices.DeleteFunc(ready, func(j *job) bool { return j == first })
		w.start(first)
	}
}

// start keeps the run's number as it is now, even if the job is cancelled and resumed under another.
func (w *simWorker) start(j *job) {
	j.running, j.since = true, w.now
	run := j.run
	value, err := w.evaluate(j.recipe)
	if j.secedes {
		w.after(j.duration/10, func() {
			if j.seceded = true; !j.cancelled {
				run := j.run
				w.say(func() { w.s.Secede(w.known, j.key, run) })
			}
		})
	}
	w.after(j.duration, func() { w.end(j, run, value, err) })
}

func (w *simWorker) evaluate(r *recipe) (uint64, error) {
	var inputs []uint64
	for _, input := range r.inputs {
		inputs = append(inputs, w.data[input])
	}
	switch {
	case r.failed < r.fails:
		r.failed++
		return 0, errRaised
	case r.shuffle != "":
		return w.evaluateInShuffle(r, inputs)
	}
	return combine(r.key, inputs), nil
}

func (w *simWorker) end(j *job, run, value uint64, err error) {
	j.running, j.seceded = false, false
	switch {
	case j.kills:
		w.die()
	case j.cancelled:
		if w.forget(j); err == nil && w.awaits(j.recipe) {
			w.data[j.recipe] = value
			w.sayHeld(j.recipe)
		}
	case errors.Is(err, errReschedule):
		w.forget(j)
		w.say(func() { w.s.Reschedule(w.known, j.key) })
	case err != nil:
		j.erred = true
		w.say(func() { w.s.Fail(w.known, []byte(j.key), run, wire.Encode(err.Error()), wire.Value{}) })
	default:
		w.forget(j)
		w.data[j.recipe] = value
		w.ran++
		w.sayFinished(j.recipe, run)
	}
}
