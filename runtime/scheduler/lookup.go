//go:build unix

package scheduler

import (
	"maps"
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// lookupCalls say where tasks and results are.
func (s *server) lookupCalls() map[string]handler {
	return map[string]handler{
		"ncores":                 s.locked(s.threadCounts),
		"has_what":               s.locked(s.hasWhat),
		"processing":             s.locked(s.processing),
		"who_has":                s.locked(s.whoHas),
		"nbytes":                 s.locked(s.resultSizes),
		"get_task_status":        s.locked(s.taskStatuses),
		"get_task_prefix_states": s.locked(s.prefixStatuses),
		"get_story":              s.locked(s.story),
		"get_runspec":            s.locked(s.runSpec),
		"get_error_cause":        s.locked(s.errorCause),
		"add_keys":               s.locked(s.addKeys),
		"set_restrictions":       s.locked(s.setRestrictions),
		"versions":               s.versions,
		"set_resources":          s.locked(s.setResources),
	}
}

// namedWorkers are all if names is nil. It also returns the names that are no worker's.
func (s *server) namedWorkers(names wire.Value) (workers []*worker, unknown []wire.Value) {
	if names.IsNil() {
		return s.workersByAddress(), nil
	}
	seen := map[*worker]bool{}
	for name := range names.Items() {
		if w := s.worker(name.Name()); w == nil {
			unknown = append(unknown, name)
		} else if !seen[w] {
			workers, seen[w] = append(workers, w), true
		}
	}
	return workers, unknown
}

// namedTasks are all if keys is nil. It also returns the keys that are no task's.
func (s *server) namedTasks(keys wire.Value) (tasks []*state.Task, unknown []wire.Key) {
	if keys.IsNil() {
		return slices.Collect(maps.Values(s.state.Tasks())), nil
	}
	seen := map[*state.Task]bool{}
	for key := range keys.Items() {
		if t := s.state.Lookup(key.Raw()); t == nil {
			unknown = append(unknown, key.Key())
		} else if !seen[t] {
			tasks, seen[t] = append(tasks, t), true
		}
	}
	return tasks, unknown
}

func keysOf(tasks []*state.Task) []wire.Key {
	keys := make([]wire.Key, len(tasks))
	for i, t := range tasks {
		keys[i] = t.Key
	}
	return keys
}

// byAddress keeps the workers' order, which a Python dict shows.
func byAddress(workers []*worker, describe func(*worker) any) (entries wire.Entries) {
	for _, w := range workers {
		entries = append(entries, wire.Entry{Key: w.Address, Value: describe(w)})
	}
	return entries
}

func (s *server) threadCounts(c call) (any, error) {
	workers, _ := s.namedWorkers(c.Get("workers"))
	return byAddress(workers, func(w *worker) any { return w.Threads }), nil
}

func (s *server) hasWhat(c call) (any, error) {
	workers, unknown := s.namedWorkers(c.Get("workers"))
	held := byAddress(workers, func(w *worker) any { return keysOf(w.Held()) })
	for _, name := range unknown {
		held = append(held, wire.Entry{Key: name, Value: []wire.Key{}})
	}
	return held, nil
}

func (s *server) processing(c call) (any, error) {
	workers, unknown := s.namedWorkers(c.Get("workers"))
	if len(unknown) > 0 {
		return nil, wire.KeyError(unknown[0])
	}
	return byAddress(workers, func(w *worker) any { return keysOf(w.Tasks()) }), nil
}

// byKey describes a call's tasks, and has a fallback for each key that is not known.
func (s *server) byKey(c call, fallback any, describe func(*state.Task) any) wire.Entries {
	tasks, unknown := s.namedTasks(c.Get("keys"))
	entries := make(wire.Entries, 0, len(tasks)+len(unknown))
	for _, t := range tasks {
		entries = append(entries, wire.Entry{Key: t.Key, Value: describe(t)})
	}
	for _, key := range unknown {
		entries = append(entries, wire.Entry{Key: key, Value: fallback})
	}
	return entries
}

func (s *server) whoHas(c call) (any, error) {
	return s.byKey(c, []string{}, func(t *state.Task) any { return t.Addresses() }), nil
}

func (s *server) taskStatuses(c call) (any, error) {
	return s.byKey(c, nil, func(t *state.Task) any { return t.Status().String() }), nil
}

func (s *server) resultSizes(c call) (any, error) {
	tasks, unknown := s.namedTasks(c.Get("keys"))
	if len(unknown) > 0 {
		return nil, wire.KeyError(unknown[0].Value())
	}
	if c.Get("keys").IsNil() {
		tasks = slices.DeleteFunc(tasks, func(t *state.Task) bool { return t.Bytes() < 0 })
	}
	sizes, summed := map[wire.Key]int64{}, or(c.Get("summary"), true).Bool()
	for _, t := range tasks {
		if summed {
			sizes[wire.TextKey(t.Prefix())] += t.Bytes()
		} else {
			sizes[t.Key] = t.Bytes()
		}
	}
	return sizes, nil
}

func (s *server) prefixStatuses(call) (any, error) {
	counts := map[string]map[string]int{}
	for _, t := range s.state.Tasks() {
		// Dask leaves these two out.
		if t.Status() == state.Queued || t.Status() == state.NoWorker {
			continue
		}
		if counts[t.Prefix()] == nil {
			counts[t.Prefix()] = map[string]int{"memory": 0, "erred": 0, "released": 0, "processing": 0, "waiting": 0}
		}
		counts[t.Prefix()][t.Status().String()]++
	}
	return counts, nil
}

func (s *server) story(c call) (any, error) {
	return asStory(s.state.Story(c.Get("keys_or_stimuli").Keys())), nil
}

// asStory has the shape of Dask's, whose transitions also recommend others.
func asStory(transitions []state.Transition) (steps [][]any) {
	for _, step := range transitions {
		steps = append(steps, []any{step.Key, step.From.String(), step.To.String(), wire.Map{}, stimulus, step.Time})
	}
	return steps
}

func (s *server) runSpec(c call) (any, error) {
	switch t := s.state.Lookup(c.Get("key").Raw()); {
	case t == nil:
		return nil, wire.KeyError(c.Get("key"))
	case t.Spec().Header == nil:
		return nil, nil
	default:
		return t.Spec(), nil
	}
}

func (s *server) errorCause(c call) (any, error) {
	for key := range c.Get("keys").Items() {
		if t := s.state.Lookup(key.Raw()); t != nil && t.Failure() != nil {
			return t.Failure().Cause, nil
		}
	}
	return nil, nil
}

func (s *server) addKeys(c call) (any, error) {
	w := s.worker(c.Get("worker").Text())
	if w == nil {
		return "not found", nil
	}
	for key := range c.Get("keys").Items() {
		s.state.AddCopy(w.Worker, key.Raw())
	}
	return "OK", nil
}

func (s *server) setResources(c call) (any, error) {
	w := s.worker(c.Get("worker").Text())
	if w == nil {
		return nil, wire.KeyError(c.Get("worker"))
	}
	s.state.SetResources(w.Worker, c.Get("resources").Amounts())
	s.changed.raise()
	return "OK", nil
}

func (s *server) setRestrictions(c call) (any, error) {
	for key, allowed := range c.Get("worker").Fields() {
		s.awaitKeys(s.ctx, []wire.Key{key.Key()})
		t := s.state.Lookup(key.Raw())
		if t == nil {
			return nil, wire.KeyError(key)
		}
		var names []string
		if allowed.Text() != "" {
			names = append(names, allowed.Text())
		}
		for name := range allowed.Items() {
			names = append(names, name.Name())
		}
		s.state.SetWorkers(t, names)
	}
	return nil, nil
}

func (s *server) versions(c call) (any, error) {
	return s.side.Call(s.ctx, wire.Map{"op": "versions", "packages": c.Get("packages")})
}
