//go:build unix

package scheduler

import (
	"cmp"
	"math"
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// These are Dask's, whose Adaptive acts on the advice. The head has its own autoscaler.
const (
	targetSeconds = 5
	// Workers are advised to close while the rest have memoryRatio times the memory that is in use,
	// and to double once a share of crowdedMemory is.
	memoryRatio, crowdedMemory = 2, 0.6
)

func (s *server) adviseClosing(c call) (any, error) {
	workers, err := s.closable(c.Value)
	var names []any
	for _, w := range workers {
		switch attribute := or(c.Get("attribute"), "address").Text(); attribute {
		case "address":
			names = append(names, w.Address)
		case "name", "host", "nanny":
			names = append(names, w.identity()[attribute])
		default:
			return nil, wire.Unsupported("workers_to_close with the attribute " + attribute)
		}
	}
	return names, err
}

// closable are the workers that would be missed least: idle before busy, and then those with least data.
func (s *server) closable(criteria wire.Value) (chosen []*worker, err error) {
	if !criteria.Get("key").IsNil() {
		return nil, wire.Unsupported("Grouping the workers to close by a key")
	}
	count, ratio, all := criteria.Get("n"), criteria.Get("memory_ratio"), len(s.state.Workers())
	if target := criteria.Get("target"); count.IsNil() && !target.IsNil() {
		count = wire.Encode(int64(all) - target.Int())
	}
	if count.IsNil() && ratio.IsNil() {
		ratio = wire.Encode(memoryRatio)
	}
	if count.Int() <= 0 && !slices.ContainsFunc(s.workers(), func(w *worker) bool { return len(w.Tasks()) == 0 }) {
		return nil, nil
	}
	candidates := slices.DeleteFunc(s.workers(), func(w *worker) bool { return w.Seceded() > 0 || s.state.InShuffle(w.Worker) })
	slices.Reverse(candidates)
	slices.SortStableFunc(candidates, func(a, b *worker) int {
		return cmp.Or(cmp.Compare(min(1, len(a.Tasks())), min(1, len(b.Tasks()))), cmp.Compare(a.Bytes(), b.Bytes()))
	})
	used, limit := memoryOf(candidates)
	for _, w := range candidates {
		limit -= float64(w.MemoryLimit)
		spare := int64(len(chosen)) < count.Int() || !ratio.IsNil() && limit >= ratio.Float()*used
		if !spare || count.IsNil() && len(w.Tasks()) > 0 || int64(all-len(chosen)) <= criteria.Get("minimum").Int() {
			break
		}
		chosen = append(chosen, w)
	}
	return chosen, nil
}

func memoryOf(workers []*worker) (used, limit float64) {
	for _, w := range workers {
		used, limit = used+float64(w.Bytes()), limit+float64(w.MemoryLimit)
	}
	return used, limit
}

// adaptiveTarget is how many workers would do the ready tasks in a given time.
func (s *server) adaptiveTarget(c call) (any, error) {
	duration, err := float64(targetSeconds), error(nil)
	if given := c.Get("target_duration"); !given.IsNil() {
		if duration, err = given.Seconds(); err != nil {
			return nil, err
		} else if duration <= 0 {
			return nil, wire.Raise("ValueError", "target_duration must be above 0, and is %s", given)
		}
	}
	var seconds float64
	for _, demand := range s.state.Demand() {
		seconds += demand.Seconds
	}
	workers, threads := s.workers(), 0
	for _, w := range workers {
		threads += w.Threads
	}
	tasks := s.runnableTasks()
	target := int(min(float64(tasks), math.Ceil(seconds/duration)))
	if threads > 0 {
		target = (target*len(workers) + threads - 1) / threads
	} else if tasks > 0 {
		target = max(1, target)
	}
	if used, limit := memoryOf(workers); limit > 0 && used > crowdedMemory*limit {
		target = max(target, 2*len(workers))
	}
	if target >= len(workers) {
		return target, nil
	}
	spare, err := s.closable(wire.Value{})
	return len(workers) - len(spare), err
}

func (s *server) runnableTasks() int {
	return s.state.Count(state.Queued) + s.state.Count(state.NoWorker) + s.state.Count(state.Processing)
}

// idleness is what check_idle last saw.
type idleness struct {
	runs  uint64
	since float64
}

// checkIdle gives the time at which it first found that nothing had run since it was asked before.
func (s *server) checkIdle(call) (any, error) {
	if runs := s.state.Runs(); runs != s.idle.runs || s.runnableTasks() > 0 || len(s.graphs.batches) > 0 {
		s.idle = idleness{runs: runs}
		return nil, nil
	}
	s.idle.since = cmp.Or(s.idle.since, s.state.Now)
	return s.idle.since, nil
}
