//go:build unix

package scheduler

import (
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/wait"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// mostRuns is for each worker, between two reports. It is only reached if those stall.
const mostRuns = 100_000

func (s *server) reportActivity(watch func(engine.Activity)) {
	for cost := time.Duration(0); wait.For(s.ctx, max(engine.ActivityInterval, observerShare*cost)); {
		s.lock()
		began := time.Now()
		activity := s.activity()
		cost = time.Since(began)
		s.unlock()
		if watch != nil {
			watch(activity)
		}
	}
}

func (s *server) activity() engine.Activity {
	activity := engine.Activity{Clients: len(s.clients)}
	s.state.ReadTallies(func(prefix string, tally *state.Tally) {
		kind := engine.Kind{Name: prefix, Tasks: byName(tally.Tasks[:]), Entered: byName(tally.Entered[:]), Seconds: tally.Seconds}
		for _, failure := range tally.Failures {
			kind.Failures = append(kind.Failures, engine.Failure(failure))
		}
		activity.Kinds = append(activity.Kinds, kind)
	})
	activity.Workers = slices.Grow(activity.Workers, len(s.state.Workers()))
	for _, w := range s.workers() {
		spilled := w.metrics.Get("spilled_bytes")
		activity.Workers = append(activity.Workers, engine.WorkerActivity{
			Name: w.Name, Threads: w.Threads, Tasks: len(w.Tasks()), CPU: w.metrics.Get("cpu").Float(), Runs: w.runs,
			Managed: w.metrics.Get("managed_bytes").Int() - spilled.Get("memory").Int(), Spilled: spilled.Get("disk").Int(),
		})
		w.runs = make([]engine.Run, 0, len(w.runs))
	}
	return activity
}

// byName leaves out Ready, which Dask does not have.
func byName(counts []int) map[string]int {
	named := map[string]int{}
	for status, count := range counts {
		if count > 0 && state.Status(status) != state.Ready {
			named[state.Status(status).String()] = count
		}
	}
	return named
}

// readSpans adds a message's startstops to runs, with no kind yet on the one that computed, and returns how long that took.
func readSpans(spans wire.Value, runs []engine.Run) (_ []engine.Run, seconds float64) {
	for span := range spans.Items() {
		var run engine.Run
		for name, value := range span.Fields() {
			switch string(name.Bytes()) {
			case "action":
				if run.Moves = string(value.Bytes()) != "compute"; run.Moves {
					run.Kind = value.Text()
				}
			case "start":
				run.Start = value.Float()
			case "stop":
				run.Stop = value.Float()
			}
		}
		if runs = append(runs, run); !run.Moves {
			seconds = run.Stop - run.Start
		}
	}
	return runs, seconds
}

// noteRuns keeps those of a task whose end was still wanted.
func (w *worker) noteRuns(t *state.Task, runs []engine.Run, failed bool) {
	for _, run := range runs {
		if !run.Moves {
			run.Kind, run.Failed = t.Prefix(), failed
		}
		if len(w.runs) < mostRuns {
			w.runs = append(w.runs, run)
		}
	}
}
