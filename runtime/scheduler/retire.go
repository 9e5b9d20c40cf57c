//go:build unix

package scheduler

import (
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/wait"
	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// retirement is one call of retire_workers.
type retirement struct {
	removes bool
	// pending workers are still being emptied, and kept ones have gone back to work.
	pending, retired, kept []*worker
}

// retireWorkers removes those whose results are safe elsewhere. As in Dask, it does not wait for running tasks.
func (s *server) retireWorkers(c call) (any, error) {
	r := retirement{removes: or(c.Get("remove"), true).Bool() || c.Get("close_workers").Bool()}
	var err error
	s.with(func() {
		r.pending, err = s.retirees(c)
		s.countRetiring(r.pending, +1)
	})
	if len(r.pending) == 0 {
		return wire.Map{}, err
	}
	ctx, done := s.whileCallerWaits(c)
	defer done()
	for rest := time.Duration(0); len(r.pending) > 0 && wait.For(ctx, rest); {
		s.with(func() {
			began := time.Now()
			s.advanceRetirement(&r)
			// Each look goes through all that the workers hold.
			rest = max(lookAgain, 10*time.Since(began))
		})
	}

	s.lock()
	defer s.unlock()
	s.countRetiring(r.pending, -1)
	retired, kept := addressesOf(r.retired), addressesOf(slices.Concat(r.kept, r.pending))
	s.publish(wire.Map{"action": "retire-workers", "retired": retired, "could-not-retire": kept, "stimulus_id": stimulus}, "all")
	s.publish(wire.Map{"action": "retired", "stimulus_id": stimulus}, retired...)
	s.publish(wire.Map{"action": "could-not-retire", "stimulus_id": stimulus}, kept...)
	return wire.Encode(byAddress(r.retired, func(w *worker) any {
		identity := w.identity()
		if w.Gone() {
			identity["status"] = "closed"
		}
		return identity
	})), nil
}

func (s *server) retirees(c call) ([]*worker, error) {
	addresses, names := c.Get("workers"), c.Get("names")
	criteria := wire.Map{}
	for _, name := range []string{"memory_ratio", "n", "key", "minimum", "target", "attribute"} {
		if c.Get(name).Exists() {
			criteria[name] = c.Get(name)
		}
	}
	switch {
	case addresses.IsNil() && names.IsNil():
		return s.closable(c.Value)
	case !addresses.IsNil() && !names.IsNil():
		return nil, wire.Raise("TypeError", "names and workers are mutually exclusive")
	case len(criteria) > 0:
		return nil, wire.Raise("TypeError", "Parameters for workers_to_close() are mutually exclusive with names and workers: %s", wire.Encode(criteria))
	}
	chosen := map[*state.Worker]bool{}
	for address := range addresses.Items() {
		chosen[s.state.Worker(address.Text())] = true
	}
	for name := range names.Items() {
		if w := s.byName[name.Name()]; w != nil {
			chosen[w.Worker] = true
		}
	}
	return slices.DeleteFunc(s.workers(), func(w *worker) bool { return !chosen[w.Worker] }), nil
}

func (s *server) countRetiring(workers []*worker, change int) {
	for _, w := range workers {
		if w.drain.retiring += change; !w.Gone() {
			s.followDrainState(w)
		}
	}
}

// advanceRetirement removes a worker under the same lock as it finds that safe.
func (s *server) advanceRetirement(r *retirement) {
	var pending, kept []*worker
	takers := s.takersByRoom()
	for _, w := range r.pending {
		if w.Gone() {
			r.retired = append(r.retired, w)
			continue
		}
		if slices.ContainsFunc(w.LastCopies(), (*state.Task).IsActor) {
			kept = append(kept, w)
			continue
		}
		s.state.Relieve(w.Worker)
		switch movable, immovable := s.moveData(w, takers); {
		case immovable || movable && !s.anyTakes():
			kept = append(kept, w)
		case movable || w.drain.arriving > 0:
			pending = append(pending, w)
		default:
			if r.retired = append(r.retired, w); r.removes {
				s.removeWorker(w, true)
			}
		}
	}
	// Only now, or the first to stay would be given the results of all the others.
	s.countRetiring(kept, -1)
	r.pending, r.kept = pending, append(r.kept, kept...)
}
