//go:build unix

package scheduler

import (
	"bytes"
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/wait"
	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// progressShare bounds a bar to one part in this many of the scheduler's time.
const progressShare = 50

// progressBar is what one of Dask's follows.
type progressBar struct {
	keys []wire.Key
	// complete counts the tasks that had ended before it began, and grouped counts by prefix.
	complete, grouped bool
	// all has the prefix of each task that counts.
	all map[wire.Key]string
}

// feed serves Dask's progress bars. Any other feed runs a function on the Python Scheduler.
func (s *server) feed(c call) (any, error) {
	if !bytes.Contains(c.Get("setup").Bytes(), []byte("ProgressBar.listen")) {
		return raisedOnReading(wire.Unsupported("Scheduler.feed")), nil
	}
	ctx, done := s.whileCallerWaits(c)
	defer done()
	asked, err := s.side.Call(ctx, wire.Map{"op": "read_progress_bar", "setup": c.Get("setup"), "interval": c.Get("interval")})
	if err != nil {
		return raisedOnReading(relayed(err)), nil
	} else if asked.IsNil() {
		return raisedOnReading(wire.Unsupported("A progress bar with group_by")), nil
	}
	bar := progressBar{keys: asked.Get("keys").Keys(), complete: asked.Get("complete").Bool(), grouped: asked.Get("grouped").Bool()}
	interval := asked.Get("seconds").Duration()

	// The bar's own connection may be ahead of its client's graph.
	unknown := func(key wire.Key) bool { return s.state.Task(key) == nil }
	s.await(ctx, func() bool { return !slices.ContainsFunc(bar.keys, unknown) })
	for ctx.Err() == nil {
		s.lock()
		began := time.Now()
		report := bar.look(s.state)
		cost := time.Since(began)
		s.unlock()
		if c.conn.Send(report) != nil || report["status"] != nil {
			break
		}
		wait.For(ctx, max(interval, lookAgain, progressShare*cost))
	}
	return nil, wire.ErrTakenOver
}

func (b *progressBar) look(s *state.State) wire.Map {
	if b.all == nil {
		b.all = map[wire.Key]string{}
		b.walk(s, b.complete, func(t *state.Task) { b.all[t.Key] = t.Prefix() })
	}
	report := wire.Map{"status": nil}
	all, remaining, left := map[string]int{}, map[string]int{}, 0
	for _, prefix := range b.all {
		all[prefix], remaining[prefix] = all[prefix]+1, 0
	}
	b.walk(s, false, func(t *state.Task) {
		if _, counts := b.all[t.Key]; counts && t.Status() != state.Memory {
			remaining[t.Prefix()]++
			left++
		}
		if failure := t.Failure(); failure != nil {
			report["status"], report["key"], report["exception"] = "error", failure.Cause, failure.Exception
		}
	})
	if i := slices.IndexFunc(b.keys, func(key wire.Key) bool { return s.Task(key) == nil }); i >= 0 {
		report["status"], report["key"], report["exception"] = "error", b.keys[i], true
	} else if left == 0 && report["status"] == nil {
		report["status"] = "finished"
	}
	if report["all"], report["remaining"] = len(b.all), left; b.grouped {
		report["all"], report["remaining"] = all, remaining
	}
	return report
}

// walk visits the bar's own tasks, and those that they still need, or with ended all that they ever did.
func (b *progressBar) walk(s *state.State, ended bool, visit func(*state.Task)) {
	seen := map[*state.Task]bool{nil: true}
	var stack []*state.Task
	for _, key := range b.keys {
		stack = append(stack, s.Task(key))
	}
	for len(stack) > 0 {
		t := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; seen[t] {
			continue
		}
		seen[t] = true
		visit(t)
		for _, input := range t.Inputs() {
			if ended || t.Status() != state.Memory && t.Status() != state.Erred && input.Status() != state.Memory {
				stack = append(stack, input)
			}
		}
	}
}
