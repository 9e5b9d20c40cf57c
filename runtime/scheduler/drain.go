//go:build unix

package scheduler

import (
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/wait"
	"github.com/daskform/terraform-provider-dask/runtime/control"
	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// pausePatience is in seconds. A pause that spilling ends sooner is not worth moving tasks for.
const pausePatience = 2

// longestTendGap keeps one costly look at the drains from holding up all that follow.
const longestTendGap = 500 * time.Millisecond

// drainGroup is workers that are emptied, and then removed together.
type drainGroup struct {
	workers         []*worker
	force, optional bool
}

// drainState is one worker's part in drains.
type drainState struct {
	// ordered is by the head, and retiring counts the calls of retire_workers.
	ordered  bool
	retiring int
	// planned means that its end, whenever that comes, is the head's doing.
	planned bool
	// arriving counts the transfers to it, and hadData is whether a scatter began since the last observation.
	arriving int
	hadData  bool
	// promised are the bytes that other workers' drains are about to bring it.
	promised int64
	// moving is whether a batch of its data is on its way, and failures counts each key's.
	moving   bool
	failures map[wire.Key]int
	// cutOff are the takers that could not reach it.
	cutOff []*worker
}

// Drain sets exactly which workers drain. Any other goes back to work.
func (s *server) Drain(drains []control.Drain) {
	s.lock()
	defer s.unlock()
	for _, w := range s.workers() {
		w.drain.ordered, w.drain.planned = false, false
	}
	s.drains = nil
	for _, drain := range drains {
		group := drainGroup{force: drain.Force, optional: drain.Optional}
		for _, address := range drain.Workers {
			if w := s.worker(address); w != nil {
				w.drain.ordered, w.drain.planned = true, drain.Force
				group.workers = append(group.workers, w)
			}
		}
		s.drains = append(s.drains, group)
	}
	for _, w := range s.workers() {
		s.followDrainState(w)
	}
	s.tendNow.raise()
}

func (s *server) followDrainState(w *worker) {
	if draining := w.drain.ordered || w.drain.retiring > 0; draining != w.Draining() {
		w.drain.failures, w.drain.cutOff = nil, nil
		s.state.SetDraining(w.Worker, draining)
		s.changed.raise()
	}
}

// tend advances the drains, tells of workers that have left, and takes waiting tasks from workers that stay paused.
func (s *server) tend() {
	for rest := time.Duration(0); s.tendNow.wait(s.ctx, rest); {
		s.lock()
		began := time.Now()
		for _, w := range s.workers() {
			if w.status == statusPaused && s.state.Now-w.statusAt > pausePatience && s.anyTakes() {
				s.state.Relieve(w.Worker)
			}
		}
		rest = 500 * time.Millisecond
		takers := s.takersByRoom()
		for _, group := range s.drains {
			s.advance(group, takers)
			rest = 50 * time.Millisecond
		}
		s.announceDepartures()
		cost := time.Since(began)
		s.unlock()
		wait.For(s.ctx, min(longestTendGap, 10*cost))
	}
}

func (s *server) anyTakes() bool {
	return slices.ContainsFunc(s.state.Workers(), (*state.Worker).Takes)
}

// busy means that it has tasks, actors, a part in a shuffle, or data on its way.
func (s *server) busy(w *worker) bool { return w.drain.arriving > 0 || s.state.Busy(w.Worker) }

func (s *server) advance(group drainGroup, takers takersByRoom) {
	workers := slices.DeleteFunc(slices.Clone(group.workers), func(w *worker) bool { return w.Gone() })
	dataLeft := false
	for _, w := range workers {
		s.state.Relieve(w.Worker)
		movable, immovable := s.moveData(w, takers)
		// Waiting cannot save what cannot move, but an autoscaler may not give it up.
		dataLeft = dataLeft || movable || immovable && group.optional
	}
	done := !dataLeft && !slices.ContainsFunc(workers, s.busy)
	if group.force {
		done = !dataLeft || !s.anyTakes()
	}
	if done {
		for _, w := range workers {
			w.drain.planned = true
			s.removeWorker(w, true)
		}
	}
}

// recordLoss notes what a worker's end costs if the head planned that, and reports whether it did.
func (s *server) recordLoss(w *worker) (planned bool) {
	if !w.drain.planned {
		return false
	}
	loss := control.Loss{Pool: w.label("pool").Text(), Replica: w.label("replica").Text(), Tasks: min(len(w.Tasks()), w.Threads+w.Seceded())}
	for _, t := range w.Held() {
		if t.Copies() == 1 {
			loss.Keys, loss.Bytes = loss.Keys+1, loss.Bytes+max(0, t.Bytes())
			if !t.Replaceable() {
				loss.Irreplaceable++
			}
		}
	}
	if loss.Tasks > 0 || loss.Keys > 0 {
		s.losses = append(s.losses, loss)
	}
	return true
}
