//go:build unix

package scheduler

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// diagnosticCalls say what the cluster does and has done.
func (s *server) diagnosticCalls() map[string]handler {
	return map[string]handler{
		"get_task_stream":           s.readTaskStream,
		"get_task_stream_index":     s.locked(s.taskStreamIndex),
		"start_task_metadata":       s.locked(s.startTaskMetadata),
		"stop_task_metadata":        s.locked(s.stopTaskMetadata),
		"memory_sampler_start":      s.locked(s.startSampler),
		"memory_sampler_stop":       s.locked(s.stopSampler),
		"subscribe_worker_status":   s.streamRoster,
		"logs":                      s.logger.recent,
		"get_logs":                  s.logger.recent,
		"worker_logs":               s.workerLogs,
		"call_stack":                s.callStacks,
		"profile":                   s.profile,
		"benchmark_hardware":        s.benchmarkHardware,
		"get_cluster_state":         s.clusterState,
		"dump_cluster_state_to_url": s.writeClusterState,
		"echo":                      func(c call) (any, error) { return c.Get("data"), nil },
	}
}

func (s *server) workerLogs(c call) (any, error) {
	c.Value = wire.Encode(wire.Map{"msg": wire.Map{"op": "get_logs", "n": c.Get("n")}, "workers": c.Get("workers"), "nanny": c.Get("nanny")})
	return s.broadcast(c)
}

func (s *server) callStacks(c call) (any, error) {
	s.lock()
	running, err := s.runningFor(c.Get("keys"))
	s.unlock()
	workers, stacks := slices.Collect(maps.Keys(running)), wire.Entries{}
	for i, reply := range fromEach(workers, func(w *worker) (wire.Value, error) {
		return s.ask(w, wire.Map{"op": "call_stack", "keys": running[w]})
	}) {
		if reply.err != nil {
			if workers[i].ctx.Err() == nil {
				err = relayed(reply.err)
			}
			continue
		}
		// A worker with no stack to show is left out.
		for range reply.Fields() {
			stacks = append(stacks, wire.Entry{Key: workers[i].Address, Value: reply.Value})
			break
		}
	}
	return stacks, err
}

// runningFor gives, by worker, the keys of the running tasks that some keys are or wait for. With no keys it gives nil, for all.
func (s *server) runningFor(keys wire.Value) (map[*worker]any, error) {
	running := map[*worker]any{}
	if keys.IsNil() {
		for _, w := range s.workers() {
			running[w] = nil
		}
		return running, nil
	}
	s.awaitKeys(s.ctx, keys.Keys())
	stack, unknown := s.namedTasks(keys)
	if len(unknown) > 0 {
		return nil, wire.KeyError(unknown[0].Value())
	}
	for seen := map[*state.Task]bool{}; len(stack) > 0; {
		t := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; seen[t] {
			continue
		}
		if seen[t] = true; t.Status() == state.Waiting {
			stack = append(stack, t.Inputs()...)
		} else if t.Worker() != nil {
			found, _ := running[linked(t.Worker())].([]wire.Key)
			running[linked(t.Worker())] = append(found, t.Key)
		}
	}
	return running, nil
}

func (s *server) profile(c call) (any, error) {
	if c.Get("scheduler").Bool() {
		return nil, wire.Unsupported("Client.profile(scheduler=True)")
	}
	var workers []*worker
	s.with(func() { workers, _ = s.namedWorkers(c.Get("workers")) })
	replies, err := s.askAll(workers, wire.Map{
		"op": "profile", "start": c.Get("start"), "stop": c.Get("stop"), "key": c.Get("key"), "server": c.Get("server").Bool(),
	})
	if err != nil || !or(c.Get("merge_workers"), true).Bool() {
		return replies, err
	}
	var profiles []any
	for _, reply := range replies {
		profiles = append(profiles, reply.Value)
	}
	return s.side.Call(s.ctx, wire.Map{"op": "merge_profiles", "profiles": profiles})
}

// benchmarkHardware measures one thing at a time, so that none slows another.
func (s *server) benchmarkHardware(call) (any, error) {
	var workers []*worker
	s.with(func() { workers = s.workers() })
	rand.Shuffle(len(workers), func(i, j int) { workers[i], workers[j] = workers[j], workers[i] })
	half, partners := len(workers)/2, map[*worker]string{}
	for i, w := range workers[:half] {
		partners[w] = workers[half+i].Address
	}
	var report wire.Entries
	for _, part := range []string{"disk", "memory", "network"} {
		if part == "network" {
			workers = workers[:half]
		}
		means, err := meansBySize(fromEach(workers, func(w *worker) (wire.Value, error) {
			request := wire.Map{"op": "benchmark_" + part}
			if part == "network" {
				request["address"] = partners[w]
			}
			return s.ask(w, request)
		}))
		if err != nil {
			return nil, err
		}
		report = append(report, wire.Entry{Key: part, Value: means})
	}
	return report, nil
}

func meansBySize(replies []answer) (means wire.Entries, err error) {
	var sizes []wire.Key
	sums := map[wire.Key]float64{}
	for _, reply := range replies {
		if reply.err != nil {
			return nil, relayed(reply.err)
		}
		for size, speed := range reply.Fields() {
			if sums[size.Key()] += speed.Float(); !slices.Contains(sizes, size.Key()) {
				sizes = append(sizes, size.Key())
			}
		}
	}
	for _, size := range sizes {
		means = append(means, wire.Entry{Key: size, Value: sums[size] / float64(len(replies))})
	}
	return means, nil
}
