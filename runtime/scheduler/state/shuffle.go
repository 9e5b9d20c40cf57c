package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// shuffle is one run of a P2P shuffle, merge or rechunk. It lasts until its barrier is released.
type shuffle struct {
	id      string
	run     int64
	barrier *Task
	// spec is what its workers are given.
	spec    wire.Value
	workers []*Worker
}

const barrierPrefix = "shuffle-barrier-"

func inconsistent(format string, args ...any) error {
	return wire.Raise("distributed.shuffle._exceptions.P2PConsistencyError", format, args...)
}

// ShuffleOrder is what Python needs to lay out a new run.
type ShuffleOrder struct {
	Run int64
	// Barrier is the spec of the barrier task, which holds that of the shuffle.
	Barrier wire.Pickled
	Workers []string
	// Siblings are the specs of the runs that feed the same tasks, whose partitions must meet on the same workers.
	Siblings []wire.Value

	barrier  *Task
	siblings []*shuffle
	workers  []*Worker
}

// JoinShuffle returns the spec of a shuffle's run, in which the worker then has a part.
func (s *State) JoinShuffle(id string, w *Worker) (wire.Value, error) {
	run := s.shuffles[id]
	switch {
	case w == nil || w.gone:
		return wire.Value{}, inconsistent("Scheduler is unaware of this worker")
	case run == nil:
		return wire.Value{}, inconsistent("No active shuffle with id='%s' found", id)
	case !slices.Contains(run.workers, w):
		run.workers = append(run.workers, w)
	}
	return run.spec, nil
}

// OrderShuffle begins a run for a task that is processing. It returns nil if there is one.
func (s *State) OrderShuffle(id string, asker Key) (*ShuffleOrder, error) {
	barrier, t := s.tasks[wire.TextKey(barrierPrefix+id)], s.tasks[asker]
	switch {
	case s.shuffles[id] != nil:
		return nil, nil
	case barrier == nil:
		return nil, inconsistent("Barrier task with key '%s%s' does not exist", barrierPrefix, id)
	case t == nil || t.status != Processing || !barrier.status.active():
		return nil, inconsistent("Expected %s to be processing", asker)
	}
	s.shuffleRuns++
	order := &ShuffleOrder{Run: s.shuffleRuns, Barrier: barrier.Spec(), barrier: barrier, siblings: s.siblingsOf(barrier)}
	for _, sibling := range order.siblings {
		order.Siblings = append(order.Siblings, sibling.spec)
	}
	if r := barrier.restriction(); r != nil {
		order.workers = slices.DeleteFunc(slices.Clone(s.workers), func(w *Worker) bool { return !w.suits(r) })
	}
	// A paused worker will come back, and is one of those that the data needs.
	for _, fallback := range []func(*Worker) bool{
		func(w *Worker) bool { return !w.draining && !w.Exclusive }, (*Worker).Takes, func(*Worker) bool { return true },
	} {
		if len(order.workers) == 0 {
			order.workers = slices.DeleteFunc(slices.Clone(s.workers), func(w *Worker) bool { return !fallback(w) })
		}
	}
	// Small shuffles would otherwise all land on the first workers.
	shift := int(order.Run-1) % len(order.workers)
	for _, w := range slices.Concat(order.workers[shift:], order.workers[:shift]) {
		order.Workers = append(order.Workers, w.Address)
	}
	return order, nil
}

func (s *State) siblingsOf(barrier *Task) (siblings []*shuffle) {
	for _, run := range s.sortedShuffles() {
		for output := range barrier.livingDependents() {
			if slices.Contains(output.inputs, run.barrier) {
				siblings = append(siblings, run)
				break
			}
		}
	}
	return siblings
}

// StartShuffle takes the run that Python laid out on some addresses. If the
// world has changed since the order, it does nothing, and the caller orders again.
func (s *State) StartShuffle(id string, order *ShuffleOrder, spec wire.Value, addresses []string) {
	barrier := order.barrier
	if s.shuffles[id] != nil || !barrier.status.active() || !slices.Equal(s.siblingsOf(barrier), order.siblings) ||
		slices.ContainsFunc(order.workers, (*Worker).Gone) {
		return
	}
	run := &shuffle{id: id, run: order.Run, barrier: barrier, spec: spec}
	for _, address := range addresses {
		if s.byAddress[address] == nil {
			return
		}
		run.workers = append(run.workers, s.byAddress[address])
	}
	s.shuffles[id], barrier.more().redone = run, false
	for output := range barrier.livingDependents() {
		output.more().shuffleOutput = true
	}
}

func (s *State) runOf(id string, number int64) (*shuffle, error) {
	if run := s.shuffles[id]; run != nil && run.run == number {
		return run, nil
	}
	return nil, inconsistent("Request stale, run_id=%d of shuffle %s is not active", number, id)
}

// ShuffleWorkers are those that must hear that a run's inputs are done.
func (s *State) ShuffleWorkers(id string, number int64) ([]*Worker, error) {
	run, err := s.runOf(id, number)
	if err != nil {
		return nil, err
	}
	return slices.Clone(run.workers), nil
}

// PinOutput has an output of a shuffle run next on the worker that has its data.
func (s *State) PinOutput(id string, number int64, key Key, address string) error {
	if _, err := s.runOf(id, number); err != nil {
		return err
	}
	t, w := s.tasks[key], s.byAddress[address]
	if t == nil || w == nil {
		return inconsistent("%s cannot be sent to %s, since one of them is gone", key, address)
	}
	// The caller may be a cancelled run, of a task that has since come to wait elsewhere.
	if t.more().pin = w; t.status == Queued || t.status == NoWorker {
		s.makeReady(t)
	}
	return nil
}

// RestartShuffle is for a run whose transfers were not all of that run.
func (s *State) RestartShuffle(id string, number int64) error {
	run, err := s.runOf(id, number)
	if err == nil {
		s.restartShuffle(run, "its inputs were of different runs")
		s.settle()
	}
	return err
}

func (s *State) sortedShuffles() []*shuffle {
	return slices.SortedFunc(maps.Values(s.shuffles), func(a, b *shuffle) int { return cmp.Compare(a.run, b.run) })
}

func (s *State) shufflesOn(w *Worker) []*shuffle {
	return slices.DeleteFunc(s.sortedShuffles(), func(run *shuffle) bool { return !slices.Contains(run.workers, w) })
}

// restartShuffle releases outputs that have ended too: with inputs that vary, two runs would not add up.
func (s *State) restartShuffle(run *shuffle, why string) {
	s.endShuffle(run, why)
	s.redoShuffle(run.barrier)
}

func (s *State) redoShuffle(barrier *Task) {
	for _, t := range slices.Concat(slices.Collect(barrier.livingDependents()), []*Task{barrier}, barrier.inputs) {
		if t.endDoubt(); t.status == Processing {
			// It stays active, so that its inputs are kept.
			s.reschedule(t)
		} else if t.status == Memory && t.header != nil {
			s.release(t)
		}
	}
}

// shuffleOf returns the run whose barrier a task is, if any.
func (s *State) shuffleOf(t *Task) *shuffle {
	if len(s.shuffles) == 0 {
		return nil
	}
	if id, isBarrier := t.barrierID(); isBarrier {
		return s.shuffles[id]
	}
	return nil
}

func (t *Task) barrierID() (id string, isBarrier bool) {
	name, isTuple := firstText(t.Key)
	id, isBarrier = strings.CutPrefix(name, barrierPrefix)
	return id, isBarrier && !isTuple
}

// hadStaleTransfers is for a barrier that fails with no run. A worker that was
// fetching an earlier run's transfer, when told to compute it, answers with that.
func (s *State) hadStaleTransfers(t *Task) bool {
	id, isBarrier := t.barrierID()
	return isBarrier && s.shuffles[id] == nil && !t.more().redone
}

// endShuffle tells the workers even after success: ids recur, and they must not take a later run for this one.
func (s *State) endShuffle(run *shuffle, why string) {
	if s.shuffles[run.id] != run {
		return
	}
	delete(s.shuffles, run.id)
	for _, w := range run.workers {
		if !w.gone {
			s.out.FailShuffle(w, run.id, run.run, fmt.Sprintf("run %d of shuffle %s is over: %s", run.run, run.id, why))
		}
	}
	for output := range run.barrier.livingDependents() {
		if output.pin() != nil {
			if output.rare.pin = nil; output.status == NoWorker {
				s.makeReady(output)
			}
		}
	}
}
