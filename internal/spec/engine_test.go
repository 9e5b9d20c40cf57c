package spec

import (
	"strings"
	"testing"
)

func TestUnheededSettingsAreNamedOnTheGoEngineAlone(t *testing.T) {
	for key, warned := range map[string]bool{
		"distributed.scheduler.no-workers-timeout":             true,
		"distributed.scheduler.active_memory_manager.policies": true,
		"distributed.scheduler.work-stealing-of-a-later-dask":  true,
		"distributed.scheduler":                                true,
		"distributed.comm.compression":                         true,
		"DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT":      true,
		"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES":        false,
		"distributed.scheduler.allowed_failures":               false,
		"distributed.scheduler.default-task-durations.my_task": false,
		"distributed.worker.memory.spill":                      false,
		"array.chunk-size":                                     false,
	} {
		c := Cluster{Engine: EngineGo, Software: Software{Config: map[string]string{key: "1"}}}
		if strings.HasPrefix(key, "DASK_") {
			c.Env, c.Config = c.Config, nil
		}
		if got := c.Unheeded(); len(got) == 1 != warned || warned && !strings.Contains(got[0].Message, key) {
			t.Errorf("%s: got %v, want a warning: %v", key, got, warned)
		}
		if c.Engine = EnginePython; c.Unheeded() != nil {
			t.Errorf("%s: stock Dask gives %v", key, c.Unheeded())
		}
	}
}
