//go:build unix

package scheduler

import (
	"context"
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// What restart_workers says of each worker.
const (
	restarted = "OK"
	dismissed = "removed"
	timedOut  = "timed out"
)

// restart forgets every task, and then restarts every worker.
func (s *server) restart(c call) (any, error) {
	s.with(func() {
		s.state.Restart()
		s.shared.ClearMetadata()
		for _, client := range s.clients {
			client.mail.post(wire.Map{"op": "restart"})
		}
	})
	_, err := s.restartWorkers(c)
	return nil, err
}

func (s *server) restartWorkers(c call) (any, error) {
	timeout, raises := or(c.Get("timeout"), 30), c.Get("on_error").Text() != "return"
	ctx, cancel := within(s.ctx, timeout)
	defer cancel()
	var workers []*worker
	var before int
	s.with(func() {
		named := c.Get("workers").Keys()
		before, workers = len(s.state.Workers()), slices.DeleteFunc(s.workers(), func(w *worker) bool {
			return !c.Get("workers").IsNil() && !slices.Contains(named, wire.TextKey(w.Address))
		})
		for _, w := range workers {
			w.plannedStops++
		}
		s.publish(wire.Map{"action": "restart-workers", "workers": addressesOf(workers), "client": c.Get("client")}, "all")
	})

	outcomes, stuck := wire.Map{}, 0
	for i, outcome := range fromEach(workers, func(w *worker) (wire.Value, error) { return wire.Encode(s.kill(ctx, w)), nil }) {
		if outcomes[workers[i].Address] = outcome.Text(); outcome.Text() == timedOut {
			stuck++
		}
	}
	switch {
	case stuck > 0 && raises:
		return nil, wire.Raise("asyncio.TimeoutError", "%d/%d nanny worker(s) did not shut down within %ss", stuck, len(workers), timeout)
	case !or(c.Get("wait_for_workers"), true).Bool() || s.await(ctx, func() bool { return len(s.state.Workers()) >= before }):
		return outcomes, nil
	}

	s.lock()
	defer s.unlock()
	if raises {
		return nil, wire.Raise("asyncio.TimeoutError", "Waited for %d worker(s) to reconnect after restarting but, after %ss, %d have not returned. "+
			"Consider a longer timeout, or `wait_for_workers=False`.", len(workers), timeout, before-len(s.state.Workers()))
	}
	for _, w := range workers {
		if w.nanny != "" && !slices.ContainsFunc(s.workers(), func(other *worker) bool { return other.nanny == w.nanny }) {
			outcomes[w.Address] = timedOut
		}
	}
	return outcomes, nil
}

// kill has a worker's nanny end it and start another. One way or another, it is then gone.
func (s *server) kill(ctx context.Context, w *worker) (outcome string) {
	defer s.with(func() { s.removeWorker(w, false) })
	if w.nanny == "" {
		return dismissed
	}
	if _, err := s.askAt(ctx, w.nanny, wire.Map{"op": "kill", "reason": "scheduler-restart"}); err != nil {
		s.logger.Warn("a nanny did not restart its worker", "worker", w.Name, "error", err)
		return timedOut
	}
	return restarted
}

// terminate is Client.shutdown. The head then starts another scheduler.
func (s *server) terminate(call) (any, error) {
	s.with(func() {
		for _, w := range s.workers() {
			s.removeWorker(w, true)
		}
	})
	// The caller and the workers are yet to be told.
	time.AfterFunc(100*time.Millisecond, func() {
		s.end(spec.Problem{Code: spec.SchedulerFailed, Message: "a Client shut the scheduler down"})
	})
	return nil, nil
}
