package state

import (
	"math"
	"slices"
)

// checkedAlways is the most tasks at which every step is checked. Larger worlds are checked at ticks.
const checkedAlways = 200

// check recounts all that the state counts, and holds each status to the task's needs.
func (w *world) check() {
	s := w.s
	var bytes int64
	for _, worker := range s.workers {
		bytes += worker.bytes
	}
	w.peakBytes = max(w.peakBytes, bytes)
	if len(s.tasks) > checkedAlways && w.now%tick != 0 {
		return
	}
	var counts, tallied [statuses]int
	for _, tally := range s.tallies {
		for status, count := range tally.Tasks {
			tallied[status] += count
		}
	}
	groups, restrictions, replicated := map[*group]int{}, map[*restriction]int{}, 0
	for _, t := range s.tasks {
		if fault := s.faultOf(t); fault != "" {
			w.fail("%s, which is %s: %s", w.nameOf(t.Key), t.status, fault)
		}
		counts[t.status]++
		groups[t.group]++
		if r := t.restriction(); r != nil {
			restrictions[r]++
		}
		if len(t.holders) > 1 {
			replicated++
		}
	}
	w.must(s.counts == counts && tallied == counts, "the counts of statuses are wrong")
	w.must(len(s.touched) == 0, "it has not settled")
	w.must(replicated == len(s.replicated), "the set of replicated tasks is wrong")
	w.must(len(groups) == len(s.groups) && len(restrictions) == len(s.restrictions), "a group or restriction has no tasks")
	for g, size := range groups {
		w.must(g.size == size && s.groups[g.name] == g && s.prefixes[g.prefix.name] == g.prefix, "a group is wrong")
	}
	for r, size := range restrictions {
		w.must(r.tasks == size && s.restrictions[r.signature] == r, "a restriction is wrong")
	}
	for _, run := range s.shuffles {
		w.must(run.barrier.status.active() || run.barrier.status == Memory, "a shuffle outlives its barrier")
		w.must(!slices.ContainsFunc(run.workers, (*Worker).Gone), "a shuffle outlives a worker")
	}
	w.checkWorkers()
	w.checkQueue()
	w.checkClients()
}

func count[T any](items []T, test func(T) bool) (n int) {
	for _, item := range items {
		if test(item) {
			n++
		}
	}
	return n
}

func (s *State) faultOf(t *Task) string {
	switch {
	case int(t.needing) != count(t.dependents, func(d *Task) bool { return d.status.active() }):
		return "needing is wrong"
	case int(t.living) != count(t.dependents, func(d *Task) bool { return d.status != Forgotten }):
		return "living is wrong"
	case int(t.missing) != count(t.inputs, func(input *Task) bool { return input.status != Memory }):
		return "missing is wrong"
	case slices.ContainsFunc(t.inputs, func(input *Task) bool { return input.status == Forgotten }):
		return "an input is forgotten"
	case t.status != Erred && t.needed() != (t.status != Released):
		return "its status is not what its need calls for"
	case !t.needed() && t.living == 0:
		return "it should be forgotten"
	case t.status.active() && (t.status == Waiting) != (t.missing > 0):
		return "its status is not what its inputs call for"
	case t.status.active() && slices.ContainsFunc(t.inputs, func(input *Task) bool { return input.status == Erred }):
		return "it waits for a failure"
	case (t.status == Erred) != (t.Failure() != nil):
		return "its failure does not go with its status"
	case (t.status == Memory) != (len(t.holders) > 0):
		return "its holders do not go with its status"
	case slices.ContainsFunc(t.holders, func(h holder) bool { return h.worker.gone || h.worker.held[h.place] != t }):
		return "a holder does not have it"
	case (t.status == Processing) != (t.worker != nil):
		return "its worker does not go with its status"
	case t.worker != nil && (t.worker.gone || t.worker.tasks[t.place] != t):
		return "its worker does not have it"
	case t.worker == nil && (t.askedBack || t.seceded || t.started):
		return "it keeps the marks of a run"
	case t.status == Ready && !slices.Contains(s.ready, t):
		return "Dispatch will not see it"
	case t.status == NoWorker && t.rare.parking.tasks[t.place] != t:
		return "it is not parked"
	case t.pin() != nil && t.pin().gone:
		return "it is pinned to a worker that has gone"
	}
	return ""
}

func near(a, b float64) bool { return math.Abs(a-b) < 1e-6 }

func (w *world) checkWorkers() {
	s := w.s
	var threads, tasks int
	incoming := map[*Worker]float64{}
	for _, worker := range s.workers {
		var load, bytes int64
		var occupancy, outgoing float64
		for _, t := range worker.tasks {
			load, occupancy = load+int64(t.weight), occupancy+t.cost
			if t.askedBack {
				outgoing += t.cost
			}
			if t.rare != nil && t.rare.thief != nil {
				incoming[t.rare.thief] += t.cost
			}
		}
		for _, t := range worker.held {
			bytes += s.size(t)
			w.must(t.IsOn(worker), "a worker holds a result that is not on it")
		}
		actors := count(worker.tasks, (*Task).IsActor) + count(worker.held, func(t *Task) bool { return t.actor && t.rare.home == worker })
		w.must(load == worker.load && near(occupancy, worker.occupancy) && near(outgoing, worker.outgoing), "a worker's load is wrong")
		w.must(bytes == worker.bytes && actors == worker.actors, "a worker's bytes or actors are wrong")
		w.must(worker.seceded == count(worker.tasks, func(t *Task) bool { return t.seceded }), "seceded is wrong")
		w.must(worker.askedBack == count(worker.tasks, func(t *Task) bool { return t.askedBack }), "askedBack is wrong")
		w.must((worker.heapIndex >= 0) == (worker.Takes() && !worker.Exclusive), "the open workers are wrong")
		threads, tasks = threads+worker.Threads, tasks+len(worker.tasks)
	}
	for _, worker := range s.workers {
		w.must(near(worker.incoming, incoming[worker]), "incoming is wrong")
	}
	w.must(threads == s.threads && tasks == s.counts[Processing], "the workers' totals are wrong")
	for i, worker := range s.open {
		w.must(worker.heapIndex == i && !worker.gone && !s.open.Less(i, (i-1)/2), "the open workers are out of order")
	}
}

func (w *world) checkQueue() {
	q, entries, queued := &w.s.queue, 0, map[*Task]bool{}
	for i, run := range q.runs {
		w.must(slices.IsSortedFunc(run, byPriority) && !q.runs.Less(i, (i-1)/2), "the queue is out of order")
		entries += len(run)
		for _, t := range run {
			if t.status == Queued {
				queued[t] = true
			}
		}
	}
	w.must(entries == q.entries && len(queued) == w.s.counts[Queued], "the queue has lost a task")
}

func (w *world) checkClients() {
	for c, futures := range w.futures {
		if c.ID == FireAndForget {
			w.must(c.wanted == c.unfinished, "a task that has ended is still wanted by fire-and-forget")
			continue
		}
		unfinished := 0
		for key, f := range futures {
			t := w.s.tasks[key]
			if t == nil || !slices.Contains(t.wanters, c) {
				w.fail("%s has a future of %s that the scheduler does not know of", c.ID, key)
			}
			if t.status.active() {
				unfinished++
			}
			if t.status.active() != (f.status == Released) || !t.status.active() && f.status != t.status {
				w.fail("%s believes that %s is %s, but it is %s", c.ID, key, f.status, t.status)
			}
		}
		w.must(c.wanted == len(futures) && c.unfinished == unfinished, "a client's counts are wrong")
	}
}

// mayRun is the rules' meaning, said again without the state's help.
func mayRun(rules *Rules, worker *Worker) bool {
	if rules == nil || len(rules.Workers)+len(rules.Resources) == 0 {
		return !worker.Exclusive
	}
	named := len(rules.Workers) == 0 || slices.Contains(rules.Workers, worker.Name) || slices.Contains(rules.Workers, worker.Host)
	return named && worker.Resources["GPU"] >= rules.Resources["GPU"] || rules.Loose && !worker.Exclusive
}

func (w *world) checkAssignment(worker *Worker, t *Task) {
	w.must(!slices.ContainsFunc(t.inputs, func(input *Task) bool { return input.Copies() == 0 }), "a task is sent without its inputs")
	switch repeated := t.rare != nil && t.rare.doubted != 0; {
	case t.pin() != nil:
		w.must(repeated || worker == t.pin(), "a shuffle's output is sent away from its data")
	case !mayRun(t.rules, worker):
		w.fail("%s may not run on %s", t.Key, worker.Name)
	case !repeated && !worker.Takes():
		w.must(worker.running && t.rules != nil && slices.Contains(t.rules.Workers, worker.Name), "%s takes no tasks", worker.Name)
	}
}

// checkDispatched finds tasks that wait although a worker could have them.
func (w *world) checkDispatched() {
	s := w.s
	w.must(s.counts[Ready] == 0, "Dispatch left a task")
	for _, worker := range s.open {
		w.must(s.counts[Queued] == 0 || worker.load >= worker.capacity || s.hasItsShare(s.open[0]), "tasks are queued while a worker has room")
	}
	if s.counts[NoWorker] == 0 {
		return
	}
	for _, t := range s.tasks {
		if t.status == NoWorker && slices.ContainsFunc(s.workers, func(worker *Worker) bool {
			return worker == t.pin() && worker.running || t.pin() == nil && worker.Takes() && mayRun(t.rules, worker)
		}) {
			w.fail("%s is stranded", t.Key)
		}
	}
}

// checkResults is for a world that has settled with workers for every task.
func (w *world) checkResults() {
	for c := range w.futures {
		w.must(!c.HasWork(), "%s still waits", c.ID)
	}
	w.checkValues()
}

func (w *world) checkValues() {
	for _, futures := range w.futures {
		for key := range futures {
			t, r := w.s.tasks[key], w.recipes[key]
			for i := range t.Copies() {
				w.must(simOf(t.Holder(i)).data[r] == r.value, "%s has a wrong value of %s, or none", t.Holder(i).Name, r.name)
			}
		}
	}
}

// checkEmpty is for a world that has settled after all clients left.
func (w *world) checkEmpty() {
	s := w.s
	w.must(len(s.tasks)+len(s.clients)+len(s.shuffles)+len(s.ready)+len(s.parked.tasks)+len(s.Demand()) == 0, "the scheduler keeps something")
	for _, worker := range s.workers {
		sim := simOf(worker)
		w.must(!s.Busy(worker) && len(worker.held) == 0, "the scheduler keeps something for %s", worker.Name)
		w.must(len(sim.data)+len(sim.jobs)+len(sim.shuffles) == 0,
			"%s keeps %d results, %d tasks and %d shuffles", worker.Name, len(sim.data), len(sim.jobs), len(sim.shuffles))
	}
}
