package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The engines.
const (
	// EnginePython runs stock Dask's scheduler and workers.
	EnginePython = "python"
	// EngineGo runs this project's scheduler and workers.
	EngineGo = "go"
)

const schedulerSettings = "distributed.scheduler"

var (
	// heeded are those of schedulerSettings that the Go scheduler follows.
	heeded = []string{
		"allowed-failures", "bandwidth", "blocked-handlers", "contact-address", "default-data-size", "default-task-durations",
		"events-cleanup-delay", "preload", "preload-argv", "rootish-taskgroup", "rootish-taskgroup-dependencies",
		"unknown-task-duration", "work-stealing", "work-stealing-interval", "worker-saturation", "worker-ttl",
		"locks.lease-timeout", "active-memory-manager.start", "active-memory-manager.interval",
		"dashboard.status.task-stream-length", "dashboard.tasks.task-stream-length",
	}
	// schedulersToo are the other settings that stock Dask's scheduler follows, and the Go scheduler does not.
	schedulersToo = []string{
		"distributed.adaptive.target-duration", "distributed.comm.compression", "distributed.comm.retry", "distributed.comm.socket-backlog", "distributed.admin.log-format",
		"distributed.diagnostics.computations", "distributed.diagnostics.erred-tasks", "distributed.worker.memory.rebalance.measure",
		"distributed.admin.log-length",
	}
)

// Unheeded lists the Dask settings, in config or as variables, that the cluster's scheduler will not follow.
func (c *Cluster) Unheeded() []Fault {
	if c.Engine != EngineGo {
		return nil
	}
	var f faults
	for _, key := range slices.Sorted(maps.Keys(c.Config)) {
		f.check("config", checkHeeded(key, key))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		if key, isDasks := strings.CutPrefix(name, "DASK_"); isDasks {
			f.check("env", checkHeeded(name, strings.ToLower(strings.ReplaceAll(key, "__", "."))))
		}
	}
	return f
}

func checkHeeded(written, key string) error {
	under := func(section string) bool { return strings.HasPrefix(canonicalKey(key)+".", section+".") }
	switch {
	case slices.ContainsFunc(heeded, func(name string) bool { return under(schedulerSettings + "." + name) }):
		return nil
	case under(schedulerSettings):
		return fmt.Errorf(`%s means nothing to the Go scheduler; remove it, or set engine = "python"`, written)
	case slices.ContainsFunc(schedulersToo, under):
		return fmt.Errorf(`%s means nothing to the Go scheduler, though workers may follow it; for it to count there too, set engine = "python"`, written)
	}
	return nil
}
