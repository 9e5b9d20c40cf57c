//go:build unix

package scheduler

import (
	"bytes"
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// plugin is a pickled WorkerPlugin, which each worker gets as it joins.
type plugin struct {
	name   string
	pickle []byte
}

func (s *server) pluginCalls() map[string]handler {
	noNanny := func(call) (any, error) {
		return nil, wire.Raise("NotImplementedError", "This cluster has no Python nanny, so it cannot run a nanny plugin. "+
			"Use a WorkerPlugin or Client.upload_file, or set env on the dask_cluster or dask_worker_pool.")
	}
	return map[string]handler{
		"register_worker_plugin":      func(c call) (any, error) { return s.addPlugin(c.Value) },
		"unregister_worker_plugin":    s.removePlugin,
		"register_scheduler_plugin":   s.askPython,
		"unregister_scheduler_plugin": s.askPython,
		"run_function":                s.askPython,
		"register_nanny_plugin":       noNanny,
		"unregister_nanny_plugin":     noNanny,
	}
}

// pluginsInOrder keeps the order of registering, since one may need what another has set up.
func (s *server) pluginsInOrder() (plugins wire.Entries) {
	for _, p := range s.plugins {
		plugins = append(plugins, wire.Entry{Key: p.name, Value: p.pickle})
	}
	return plugins
}

func (s *server) pluginIndex(name string) int {
	return slices.IndexFunc(s.plugins, func(p plugin) bool { return p.name == name })
}

func (s *server) addPlugin(request wire.Value) (wire.Entries, error) {
	added := plugin{request.Get("name").Text(), bytes.Clone(request.Get("plugin").Bytes())}
	var workers []*worker
	s.with(func() {
		switch i := s.pluginIndex(added.name); {
		case i < 0:
			s.plugins, workers = append(s.plugins, added), s.workers()
		case !request.Get("idempotent").Bool():
			s.plugins[i], workers = added, s.workers()
		}
	})
	return s.askAll(workers, wire.Map{"op": "plugin-add", "plugin": added.pickle, "name": added.name})
}

func (s *server) removePlugin(c call) (any, error) {
	name := c.Get("name").Text()
	s.lock()
	i, workers := s.pluginIndex(name), s.workers()
	if i >= 0 {
		s.plugins = slices.Delete(s.plugins, i, i+1)
	}
	s.unlock()
	if i < 0 {
		return nil, wire.Raise("ValueError", "The worker plugin %s does not exist", name)
	}
	return s.askAll(workers, wire.Map{"op": "plugin-remove", "name": name})
}

// askPython runs a user's code in the side process, and registers the worker plugins that it brings, as PipInstall does.
func (s *server) askPython(c call) (any, error) {
	ctx := s.ctx
	// A plugin must reach the workers even if its caller has gone.
	if c.Get("op").Text() == "run_function" {
		var done func()
		ctx, done = s.whileCallerWaits(c)
		defer done()
	}
	reply, err := s.side.Call(ctx, c.Value)
	for request := range reply.Get("worker_plugins").Items() {
		replies, err := s.addPlugin(request)
		if err != nil {
			return nil, err
		}
		for _, entry := range replies {
			if reply := entry.Value.(wire.Value); reply.Get("status").Text() == "error" {
				return nil, wire.Remote{Reply: reply}
			}
		}
	}
	if !reply.Get("status").Exists() {
		return nil, err
	}
	return reply, err
}
