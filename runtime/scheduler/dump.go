//go:build unix

package scheduler

import (
	"maps"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// clusterState is Client.dump_cluster_state. The workers' parts are their own, and the
// scheduler's has what distributed.cluster_dump.DumpArtefact reads.
func (s *server) clusterState(c call) (any, error) {
	var workers []*worker
	var own wire.Value
	workerVersions := wire.Map{}
	s.with(func() {
		workers, own = s.workers(), wire.Encode(s.dump(c.Get("exclude")))
		for _, w := range workers {
			workerVersions[w.Address] = w.versions
		}
	})
	states := wire.Map{}
	for i, reply := range fromEach(workers, func(w *worker) (wire.Value, error) {
		return s.ask(w, wire.Map{"op": "dump_state", "exclude": c.Get("exclude")})
	}) {
		// A dump is wanted most when some worker does not answer.
		if states[workers[i].Address] = reply.Value; reply.err != nil {
			states[workers[i].Address] = reply.err.Error()
		}
	}
	ownVersions, err := s.versions(c)
	return wire.Map{"scheduler": own, "workers": states, "versions": wire.Map{"scheduler": ownVersions, "workers": workerVersions}}, err
}

func (s *server) writeClusterState(c call) (any, error) {
	dump, err := s.clusterState(c)
	if err != nil {
		return nil, err
	}
	return s.side.Call(s.ctx, amended(c.Value, wire.Map{"state": dump}))
}

func (s *server) dump(exclude wire.Value) wire.Map {
	excluded := map[string]bool{}
	for name := range exclude.Items() {
		excluded[name.Text()] = true
	}
	pruned := func(fields wire.Map) wire.Map {
		maps.DeleteFunc(fields, func(name string, _ any) bool { return excluded[name] })
		return fields
	}
	tasks := wire.Map{}
	for key, t := range s.state.Tasks() {
		tasks[key.Value().Name()] = pruned(dumpTask(t))
	}
	return pruned(wire.Map{
		"type": "Scheduler", "id": s.id, "address": s.info.Address, "started": s.started,
		"tasks": tasks, "transition_log": asStory(s.state.Transitions()),
		"workers": byAddress(s.workers(), func(w *worker) any {
			return pruned(wire.Map{
				"address": w.Address, "name": w.name, "status": w.shownStatus(), "nthreads": w.Threads, "memory_limit": w.MemoryLimit,
				"resources": w.Resources, "last_seen": w.lastSeen, "nbytes": w.Bytes(), "has_what": keysOf(w.Held()), "processing": keysOf(w.Tasks()),
			})
		}),
	})
}

func dumpTask(t *state.Task) wire.Map {
	fields := wire.Map{
		"key": t.Key, "state": t.Status().String(), "dependencies": keysOf(t.Inputs()), "who_has": t.Addresses(), "nbytes": t.Bytes(),
		"priority": []float64{t.Priority.User, t.Priority.Generation, t.Priority.Order},
	}
	if w := t.Worker(); w != nil {
		fields["processing_on"] = w.Address
	}
	if failure := t.Failure(); failure != nil {
		fields["exception_blame"] = failure.Cause
	}
	return fields
}
