//go:build unix

package scheduler

import (
	"reflect"
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
	"github.com/daskform/terraform-provider-dask/runtime/control"
	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
)

const (
	// Task durations and memory change without an event.
	refreshInterval = 500 * time.Millisecond
	leastGap        = 20 * time.Millisecond
	// Observing may take at most one part in this many of the scheduler's time.
	observerShare = 100
	// A paused worker with less than this share of its limit to spill cannot recover.
	nothingToSpill = 0.05
)

// report gives the head an observation on each change.
func (s *server) report() {
	defer close(s.loads)
	var previous *control.Load
	for ok := true; ok; ok = s.changed.wait(s.ctx, refreshInterval) {
		s.lock()
		began := time.Now()
		load := s.observe()
		s.warnClients()
		cost := time.Since(began)
		s.unlock()
		news := len(load.Losses) > 0 || slices.ContainsFunc(load.Workers, func(w control.Worker) bool { return w.Active })
		if news || !reflect.DeepEqual(&load, previous) {
			// The head writes in the workers that it is given.
			given := load
			given.Workers = slices.Clone(load.Workers)
			select {
			case s.loads <- given:
			case <-s.ctx.Done():
			}
		}
		previous = &load
		wait.For(s.ctx, min(refreshInterval, max(leastGap, observerShare*cost)))
	}
}

func (s *server) observe() control.Load {
	s.expireDirectScatters()
	scatters := s.waitingScatters()
	load := control.Load{
		Demand: s.state.Demand(), Losses: s.losses, Running: s.state.Count(state.Processing),
		Waiting: s.state.Count(state.Queued) + s.state.Count(state.NoWorker) + scatters,
	}
	s.losses = nil
	if scatters > 0 {
		plain := slices.IndexFunc(load.Demand, func(d control.Demand) bool { return len(d.Resources) == 0 && !d.Pinned })
		if plain < 0 {
			plain, load.Demand = len(load.Demand), append(load.Demand, control.Demand{})
		}
		load.Demand[plain].Tasks += scatters
	}
	load.Workers = slices.Grow(load.Workers, len(s.state.Workers()))
	for _, w := range s.workers() {
		if w.status != statusInit {
			load.Workers = append(load.Workers, s.describe(w))
		}
	}
	return load
}

func (s *server) describe(w *worker) control.Worker {
	described := control.Worker{
		WorkerStatus: spec.WorkerStatus{
			Name: w.Name, Address: w.Address, Host: w.Host, Pool: w.label("pool").Text(), Replica: w.label("replica").Text(),
			Status: w.status, Threads: w.Threads, MemoryLimit: w.MemoryLimit, MemoryUsed: w.metrics.Get("memory").Int(),
		},
		Busy: s.busy(w), Active: w.TakeActivity() || w.drain.hadData, Keys: len(w.Held()), Bytes: w.Bytes(),
	}
	if w.drain.hadData = false; w.Draining() {
		described.Status = "draining"
	}
	if w.status == statusPaused && w.executing == 0 {
		spillable := w.metrics.Get("managed_bytes").Float() - w.metrics.Get("spilled_bytes").Get("memory").Float()
		described.Stuck = spillable < nothingToSpill*float64(w.MemoryLimit)
		described.Irreplaceable = described.Stuck && slices.ContainsFunc(w.LastCopies(), func(t *state.Task) bool { return !t.Replaceable() })
	}
	return described
}
