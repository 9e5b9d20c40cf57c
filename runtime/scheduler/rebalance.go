//go:build unix

package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// imbalance is a worker that is too far above or below the mean.
type imbalance struct {
	*worker
	// distance is in bytes from the mean, which no move may cross. Within tolerance it is near enough.
	distance, tolerance int64
	// unseen are a sender's results that are yet to be considered.
	unseen []*state.Task
}

// relocation is a result that goes from one worker to another.
type relocation struct {
	key      wire.Key
	from, to *worker
}

func (s *server) rebalance(c call) (any, error) {
	s.lock()
	moves, failed, err := s.planRebalance(c)
	s.unlock()
	if err != nil {
		return nil, err
	}
	// Without keys the caller has asked for no result in particular.
	if failed = append(failed, s.relocate(moves)...); len(failed) > 0 && !c.Get("keys").IsNil() {
		return partialFailure(failed), nil
	}
	return wire.Map{"status": "OK"}, nil
}

func (s *server) planRebalance(c call) (moves []relocation, absent []wire.Key, err error) {
	workers, strangers := s.namedWorkers(c.Get("workers"))
	if len(strangers) > 0 {
		return nil, nil, wire.KeyError(strangers[0])
	} else if len(workers) == 0 {
		return nil, nil, nil
	}
	chosen, all := map[*state.Task]bool{}, c.Get("keys").IsNil()
	if !all {
		tasks, unknown := s.namedTasks(c.Get("keys"))
		if absent = slices.Concat(unknown, withoutResults(tasks)); len(absent) > 0 {
			return nil, absent, nil
		}
		for _, t := range tasks {
			chosen[t] = true
		}
	}
	senders, takers := s.imbalances(workers)
	moves = evenOut(senders, takers, func(t *state.Task) bool { return (all || chosen[t]) && !t.IsActor() })
	return moves, nil, nil
}

// imbalances go by the results in each worker's memory, and come with the furthest from the mean first.
func (s *server) imbalances(workers []*worker) (senders, takers []*imbalance) {
	var mean int64
	for _, w := range workers {
		mean += w.managedBytes()
	}
	mean /= int64(len(workers))
	for _, w := range workers {
		used, limit := w.managedBytes(), float64(w.MemoryLimit)
		tolerance := int64(s.dask.RebalanceGap / 2 * limit)
		switch {
		case used >= mean+tolerance && float64(used) >= s.dask.RebalanceSenderMin*limit:
			senders = requeue(senders, &imbalance{w, used - mean, tolerance, w.Held()})
		case w.Takes() && (limit == 0 || float64(used) < s.dask.RebalanceRecipientMax*limit):
			takers = requeue(takers, &imbalance{w, mean - used, tolerance, nil})
		}
	}
	return senders, takers
}

// requeue puts a worker in its place, unless it is near enough to the mean.
func requeue(queue []*imbalance, b *imbalance) []*imbalance {
	if b.distance <= b.tolerance {
		return queue
	}
	place, _ := slices.BinarySearchFunc(queue, b.distance, func(other *imbalance, distance int64) int { return cmp.Compare(distance, other.distance) })
	return slices.Insert(queue, place, b)
}

// evenOut takes one result at a time from the fullest worker, for the emptiest that lacks it.
func evenOut(senders, takers []*imbalance, movable func(*state.Task) bool) (moves []relocation) {
	planned := map[source]bool{}
	for len(senders) > 0 && len(takers) > 0 {
		from := senders[0]
		if len(from.unseen) == 0 {
			senders = senders[1:]
			continue
		}
		t := from.unseen[0]
		from.unseen = from.unseen[1:]
		i := slices.IndexFunc(takers, func(to *imbalance) bool { return !t.IsOn(to.Worker) && !planned[source{t.Key, to.worker}] })
		if i < 0 || !movable(t) || t.Bytes() > min(from.distance, takers[i].distance) {
			continue
		}
		to := takers[i]
		moves, planned[source{t.Key, to.worker}] = append(moves, relocation{t.Key, from.worker, to.worker}), true
		from.distance, to.distance = from.distance-t.Bytes(), to.distance-t.Bytes()
		senders, takers = requeue(slices.Delete(senders, 0, 1), from), requeue(slices.Delete(takers, i, i+1), to)
	}
	return moves
}

// relocate drops each old copy only once the new one is there. It is not under the lock.
func (s *server) relocate(moves []relocation) (failed []wire.Key) {
	if len(moves) == 0 {
		return nil
	}
	shares := map[*worker]sources{}
	for _, move := range moves {
		if shares[move.to] == nil {
			shares[move.to] = sources{}
		}
		shares[move.to][move.key] = []string{move.from.Address}
	}
	fromEach(slices.Collect(maps.Keys(shares)), func(w *worker) (wire.Value, error) {
		s.copyTo(w, shares[w])
		return wire.Value{}, nil
	})

	s.lock()
	defer s.unlock()
	sent, taken := map[string]int{}, map[string]int{}
	for _, move := range moves {
		if t := s.state.Task(move.key); t == nil || !t.IsOn(move.to.Worker) {
			failed = append(failed, move.key)
		} else {
			s.state.DropCopy(t, move.from.Worker)
			sent[move.from.Address]++
			taken[move.to.Address]++
		}
	}
	s.publish(wire.Map{"action": "rebalance", "senders": sent, "recipients": taken, "moved_keys": len(moves) - len(failed)}, "all")
	return failed
}
