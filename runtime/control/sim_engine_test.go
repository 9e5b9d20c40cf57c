package control_test

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/control"
)

// unseenEstimate is Dask's guess for a kind of task that it has never run.
const unseenEstimate = 500 * time.Millisecond

// engine is a scheduler: it places tasks, holds data and carries out drains.
type engine struct {
	*world
	// An observation is taken pace after the first change, and heard lag after that.
	pace, lag time.Duration
	moveTime  time.Duration

	workers    []*worker
	registered int
	waiting    []*task
	drains     []control.Drain
	losses     []control.Loss
	changed    bool
	observeAt  time.Time
	// heardAt keeps observations in order while their lag varies.
	heardAt time.Time

	finished, interrupted, lostKeys int
	// onLoss, if set, sees each worker that is about to go with data.
	onLoss func(*worker)
}

type worker struct {
	job           *job
	slot          int
	name, address string
	tasks         []*task
	data          []datum
	// abandoned counts the tasks that a forced drain took from it.
	abandoned                       int
	active, stuck, draining, moving bool
}

type datum struct {
	bytes     int64
	scattered bool
}

// batch is what tasks that were submitted together have in common.
type batch struct {
	needs              map[string]float64
	loose, pinned      bool
	duration, estimate time.Duration
	// result is the size of what each task leaves on its worker, if anything.
	result int64
}

type task struct {
	*batch
	runs int
}

func (w *worker) memory() int64 { return w.job.shape.Memory / int64(w.job.Processes) }

func (w *worker) bytes() (total int64) {
	for _, d := range w.data {
		total += d.bytes
	}
	return total
}

func (w *worker) open() bool { return !w.draining && !w.stuck }

func (w *worker) fits(needs map[string]float64, beside []*task) bool {
	for name, need := range needs {
		for _, t := range beside {
			need += t.needs[name]
		}
		if need > w.job.shape.Resources[name] {
			return false
		}
	}
	return len(needs) > 0 || !w.job.shape.Exclusive
}

func (e *engine) submit(count int, b batch) {
	for range count {
		e.waiting = append(e.waiting, &task{batch: &b})
	}
	e.changed = true
}

func (e *engine) register(w *worker) {
	e.registered++
	w.address = fmt.Sprintf("tls://%s:%d", w.name, e.registered)
	e.workers = append(e.workers, w)
	e.changed = true
}

func (e *engine) remove(w *worker) {
	e.interrupt(w)
	if len(w.data) > 0 && e.onLoss != nil {
		e.onLoss(w)
	}
	e.lostKeys += len(w.data)
	w.data, w.job.workers[w.slot] = nil, nil
	e.workers = slices.DeleteFunc(e.workers, func(other *worker) bool { return other == w })
	e.changed = true
}

func (e *engine) interrupt(w *worker) {
	for _, t := range w.tasks {
		t.runs++
		e.interrupted++
		e.changed = true
	}
	e.waiting, w.tasks = append(e.waiting, w.tasks...), nil
}

func (e *engine) reset() {
	for _, w := range slices.Clone(e.workers) {
		e.remove(w)
	}
	e.waiting, e.drains, e.losses, e.changed, e.observeAt = nil, nil, nil, false, time.Time{}
}

func (e *engine) advance() {
	if e.headDown {
		return
	}
	groups := make([][]*worker, len(e.drains))
	for _, w := range e.workers {
		i := slices.IndexFunc(e.drains, func(d control.Drain) bool { return slices.Contains(d.Workers, w.address) })
		if w.draining = i >= 0; w.draining {
			groups[i] = append(groups[i], w)
		}
	}
	for i, group := range groups {
		e.drain(group, e.drains[i].Force)
	}
	e.place()
	if e.changed && e.observeAt.IsZero() {
		e.observeAt = e.now.Add(e.pace)
		e.at(e.observeAt, func() {})
	}
	if e.changed && !e.now.Before(e.observeAt) {
		e.changed, e.observeAt = false, time.Time{}
		e.publish()
	}
}

func (e *engine) drain(group []*worker, force bool) {
	done := len(group) > 0
	for _, w := range group {
		if force {
			w.abandoned += len(w.tasks)
			e.interrupt(w)
		}
		movable := len(w.data) > 0 && e.emptiest() != nil
		if movable && len(w.tasks) == 0 && !w.moving {
			w.moving = true
			e.after(e.vary(e.moveTime), func() { e.move(w) })
		}
		done = done && len(w.tasks) == 0 && (len(w.data) == 0 || force && !movable)
	}
	if !done {
		return
	}
	loss := control.Loss{Pool: group[0].job.Pool, Replica: group[0].job.Name}
	for _, w := range group {
		loss.Tasks += w.abandoned
		loss.Keys += len(w.data)
		loss.Bytes += w.bytes()
		for _, d := range w.data {
			if d.scattered {
				loss.Irreplaceable++
			}
		}
		e.remove(w)
	}
	if loss.Tasks+loss.Keys > 0 {
		e.losses = append(e.losses, loss)
	}
}

func (e *engine) emptiest() (best *worker) {
	for _, w := range e.workers {
		if w.open() && (best == nil || w.memory()-w.bytes() > best.memory()-best.bytes()) {
			best = w
		}
	}
	return best
}

func (e *engine) move(w *worker) {
	w.moving = false
	for w.draining && len(w.data) > 0 && e.emptiest() != nil {
		to := e.emptiest()
		to.data, w.data = append(to.data, w.data[0]), w.data[1:]
		e.changed = true
	}
}

func (e *engine) place() {
	var blocked *batch
	e.waiting = slices.DeleteFunc(e.waiting, func(t *task) bool {
		if t.batch == blocked {
			return false
		}
		w := e.workerFor(t)
		if w == nil {
			blocked = t.batch
			return false
		}
		e.execute(t, w)
		return true
	})
}

func (e *engine) workerFor(t *task) (best *worker) {
	if t.pinned {
		return nil
	}
	needs := t.needs
	if t.loose && !slices.ContainsFunc(e.workers, func(w *worker) bool { return w.open() && w.fits(needs, nil) }) {
		needs = nil
	}
	for _, w := range e.workers {
		free := w.open() && len(w.tasks) < w.job.shape.Threads && w.fits(needs, w.tasks)
		if free && (best == nil || len(w.tasks) < len(best.tasks)) {
			best = w
		}
	}
	return best
}

func (e *engine) execute(t *task, w *worker) {
	w.tasks, w.active, e.changed = append(w.tasks, t), true, true
	run := t.runs
	whileRunning := func(d time.Duration, do func()) {
		e.after(d, func() {
			if t.runs == run {
				do()
				e.changed = true
			}
		})
	}
	// As in Dask, a task that outlasts its estimate raises it to twice its age.
	for age := t.estimate; age < t.duration; age *= 2 {
		whileRunning(age, func() { t.estimate = max(t.estimate, 2*age) })
	}
	whileRunning(t.duration, func() {
		e.finished++
		w.tasks, w.active = slices.DeleteFunc(w.tasks, func(other *task) bool { return other == t }), true
		if t.result > 0 {
			w.data = append(w.data, datum{bytes: t.result})
		}
	})
}

func (e *engine) publish() {
	load, head := e.observe(), e.heads
	hear := func() {
		if head == e.heads && !e.headDown {
			e.hear(load)
		}
	}
	if at := e.now.Add(e.vary(e.lag)); at.After(e.heardAt) {
		e.heardAt = at
	}
	if e.heardAt.After(e.now) {
		e.at(e.heardAt, hear)
	} else {
		hear()
	}
}

func (e *engine) observe() control.Load {
	load := control.Load{Waiting: len(e.waiting), Losses: e.losses}
	e.losses = nil
	demand := func(tasks []*task) {
		for _, t := range tasks {
			i := slices.IndexFunc(load.Demand, func(d control.Demand) bool {
				return d.Loose == t.loose && d.Pinned == t.pinned && maps.Equal(d.Resources, t.needs)
			})
			if i < 0 {
				i = len(load.Demand)
				load.Demand = append(load.Demand, control.Demand{Resources: t.needs, Loose: t.loose, Pinned: t.pinned})
			}
			load.Demand[i].Tasks++
			load.Demand[i].Seconds += t.estimate.Seconds()
		}
	}
	demand(e.waiting)
	for _, w := range e.workers {
		demand(w.tasks)
		load.Running += len(w.tasks)
		seen := control.Worker{
			WorkerStatus: spec.WorkerStatus{
				Name: w.name, Address: w.address, Pool: w.job.Pool, Replica: w.job.Name,
				Threads: w.job.shape.Threads, MemoryLimit: w.memory(), MemoryUsed: w.bytes(),
			},
			Busy: len(w.tasks) > 0, Active: w.active || len(w.tasks) > 0, Keys: len(w.data), Bytes: w.bytes(),
			Stuck: w.stuck && len(w.tasks) == 0,
		}
		if seen.Stuck {
			seen.MemoryUsed = w.memory() * 7 / 8
			seen.Irreplaceable = slices.ContainsFunc(w.data, func(d datum) bool { return d.scattered })
		}
		w.active = false
		load.Workers = append(load.Workers, seen)
	}
	return load
}
