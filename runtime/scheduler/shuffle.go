//go:build unix

package scheduler

import (
	"sync"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/wait"
	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// barrierTries is how often a worker that is still registered may fail to hear of a barrier.
const barrierTries = 4

func (s *server) shuffleCalls() map[string]handler {
	// All workers ask for a new shuffle at once, and one layout serves them all.
	var layingOut sync.Mutex
	return map[string]handler{
		"shuffle_get": s.locked(func(c call) (any, error) { return s.joinShuffle(c.Get("id").Text(), c), nil }),
		"shuffle_get_or_create": func(c call) (any, error) {
			layingOut.Lock()
			defer layingOut.Unlock()
			return s.getOrCreateShuffle(c)
		},
		"shuffle_barrier": s.shuffleBarrier,
		"shuffle_restrict_task": s.locked(func(c call) (any, error) {
			if err := s.state.PinOutput(c.Get("id").Text(), c.Get("run_id").Int(), c.Get("key").Key(), c.Get("worker").Text()); err != nil {
				return wire.Failure(err, "error"), nil
			}
			return wire.Map{"status": "OK"}, nil
		}),
	}
}

func (s *server) joinShuffle(id string, c call) wire.Map {
	spec, err := s.state.JoinShuffle(id, s.state.Worker(c.Get("worker").Text()))
	if err != nil {
		return wire.Failure(err, "error")
	}
	return wire.Map{"status": "OK", "run_spec": spec}
}

func (s *server) getOrCreateShuffle(c call) (any, error) {
	id := c.Get("shuffle_id").Text()
	s.lock()
	defer s.unlock()
	for {
		order, err := s.state.OrderShuffle(id, c.Get("key").Key())
		switch {
		case err != nil:
			return wire.Failure(err, "error"), nil
		case order == nil:
			return s.joinShuffle(id, c), nil
		}
		s.unlock()
		spec, addresses, err := s.side.LayOutShuffle(s.ctx, order)
		if s.lock(); err != nil {
			return nil, err
		}
		s.state.StartShuffle(id, order, spec, addresses)
	}
}

// shuffleBarrier returns once each worker of a run has heard that its inputs are done.
func (s *server) shuffleBarrier(c call) (any, error) {
	id, run := c.Get("id").Text(), c.Get("run_id").Int()
	var workers []*state.Worker
	var err error
	s.with(func() {
		if c.Get("consistent").Bool() {
			workers, err = s.state.ShuffleWorkers(id, run)
		} else {
			err = s.state.RestartShuffle(id, run)
		}
	})
	for _, reply := range fromEach(workers, func(w *state.Worker) (reply wire.Value, err error) {
		for range barrierTries {
			reply, err = s.ask(linked(w), wire.Map{"op": "shuffle_inputs_done", "shuffle_id": id, "run_id": run})
			// If the worker has died, the pause lets the run be started again before the barrier can fail.
			if !isUnreachable(err) || !wait.For(linked(w).ctx, 500*time.Millisecond) {
				break
			}
		}
		return reply, err
	}) {
		if reply.err != nil {
			err = wire.Raise("RuntimeError", "Unexpected error encountered during P2P barrier: %v", reply.err)
		}
	}
	return nil, err
}
