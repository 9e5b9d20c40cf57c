//go:build unix

package scheduler

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// replicaCalls choose which workers there are, and which of them hold a result.
func (s *server) replicaCalls() map[string]handler {
	return map[string]handler{
		"replicate":        s.replicate,
		"rebalance":        s.rebalance,
		"amm_handler":      s.locked(s.steerMemoryManager),
		"retire_workers":   s.retireWorkers,
		"workers_to_close": s.locked(s.adviseClosing),
		"adaptive_target":  s.locked(s.adaptiveTarget),
		"check_idle":       s.locked(s.checkIdle),
	}
}

func (s *server) replicate(c call) (any, error) {
	s.lock()
	workers, copies, err := s.replicaHolders(c)
	tasks, unknown := s.namedTasks(c.Get("keys"))
	keys, absent := keysOf(tasks), withoutResults(tasks)
	if err == nil && len(unknown) > 0 {
		err = wire.KeyError(unknown[0].Value())
	}
	if err == nil && len(absent) == 0 && or(c.Get("delete"), true).Bool() {
		for _, t := range tasks {
			s.trimCopies(t, workers, copies)
		}
	}
	s.unlock()
	if err != nil || len(absent) > 0 {
		return partialFailure(absent), err
	}

	s.spread(keys, workers, copies)
	s.with(func() {
		s.publish(wire.Map{
			"action": "replicate", "workers": addressesOf(workers), "key-count": len(keys), "branching-factor": branching,
		}, "all")
	})
	return nil, nil
}

// replicaHolders gives the workers that a call means, and how many of them should have each result.
func (s *server) replicaHolders(c call) (workers []*worker, copies int, err error) {
	names := c.Get("workers")
	named := map[*worker]bool{}
	for name := range names.Items() {
		w := s.worker(name.Name())
		if named[w] = true; w == nil && strings.Contains(name.Text(), ":") {
			return nil, 0, wire.KeyError(name)
		}
	}
	hosts := names.Keys()
	workers = slices.DeleteFunc(s.workers(), func(w *worker) bool {
		return !w.Takes() || !names.IsNil() && !named[w] && !slices.Contains(hosts, wire.TextKey(w.Host))
	})
	if copies = len(workers); !c.Get("n").IsNil() {
		copies = min(copies, int(c.Get("n").Int()))
	}
	if copies <= 0 {
		return nil, 0, wire.Raise("ValueError", "Can not use replicate to delete data")
	}
	return workers, copies, nil
}

// trimCopies leaves that many among some workers, or more if tasks are using them.
func (s *server) trimCopies(t *state.Task, workers []*worker, copies int) {
	if t.Copies() <= copies {
		return
	}
	holders := slices.DeleteFunc(slices.Clone(workers), func(w *worker) bool { return !t.IsOn(w.Worker) })
	spare := len(holders) - copies
	for _, i := range rand.Perm(len(holders)) {
		if spare > 0 && s.state.DropCopy(t, holders[i].Worker) {
			spare--
		}
	}
}

func withoutResults(tasks []*state.Task) []wire.Key {
	return keysOf(slices.DeleteFunc(slices.Clone(tasks), func(t *state.Task) bool { return t.Copies() > 0 }))
}

func partialFailure(keys []wire.Key) wire.Map {
	return wire.Map{"status": "partial-fail", "keys": keys}
}

func addressesOf(workers []*worker) []string {
	addresses := make([]string, len(workers))
	for i, w := range workers {
		addresses[i] = w.Address
	}
	return addresses
}
