//go:build unix

package side

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
)

// patched has Python run some code just before the side process starts.
func patched(t *testing.T, code string) Config {
	c := configFor(t, nil)
	script := fmt.Sprintf("#!/bin/sh\nexec %q -c '%s\nimport os, runpy, sys\ndel sys.argv[0]\nsys.path[0] = os.path.dirname(sys.argv[0])\n"+
		"runpy.run_path(sys.argv[0], run_name=\"__main__\")' \"$@\"\n", c.Software.Python, code)
	c.Software.Python = filepath.Join(c.Dir, "patched")
	must(0, os.WriteFile(c.Software.Python, []byte(script), 0o700))
	return c
}

func TestSettings(t *testing.T) {
	t.Parallel()
	h := startPool(t, map[string]string{
		"distributed.scheduler.worker-saturation": "inf", "distributed.scheduler.work-stealing-interval": "1s",
		"distributed.scheduler.worker-ttl": "None", "distributed.scheduler.locks.lease-timeout": "inf",
		"distributed.scheduler.active-memory-manager.policies": "[]", "distributed.scheduler.blocked-handlers": `["feed"]`,
	}).Hello()
	equal(t, math.IsInf(h.State.Saturation, 1) && !h.State.Adapts && !h.ReducesReplicas, true)
	equal(t, fmt.Sprint(h.StealInterval, h.WorkerTTL, h.LeaseTimeout, h.BlockedHandlers), "1s 0s 0s [feed]")
	equal(t, h.Report.Get("packages").Get("distributed").Text(), h.Versions.Distributed)
	equal(t, strings.Contains(string(h.ShufflePlugin), "ShuffleWorkerPlugin"), true)
}

// The scripts are written before any test forks, which could hold one open and so keep it from running.
func TestStart(t *testing.T) {
	const future = `import distributed; distributed.__version__ = "2099.1.0"`
	missing, preloading := configFor(t, nil), configFor(t, map[string]string{"distributed.scheduler.preload": `["def dask_setup(s):\n    s.tasks\n"]`})
	missing.Software.Python = "no-such-python"
	for name, test := range map[string]struct {
		config Config
		code   spec.Code
		words  string
	}{
		"no Python": {missing, spec.PythonMissing, "no-such-python"},
		"no Dask":   {patched(t, `import sys; sys.modules["dask"] = None`), spec.DaskMissing, "cannot import Dask"},
		"old":       {patched(t, `import distributed; distributed.__version__ = "2025.3.0"`), spec.SchedulerFailed, "older than 2025.4.0"},
		"changed":   {patched(t, future+`; distributed.Scheduler.gather = lambda self, keys, fast: 0`), spec.SchedulerFailed, "gather has gained fast"},
		"preload":   {preloading, spec.SchedulerFailed, "Scheduler.tasks"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := Start(t.Context(), test.config)
			problem, _ := errors.AsType[spec.Problem](err)
			failsWith(t, err, test.words)
			equal(t, problem.Code, test.code)
			equal(t, strings.Contains(problem.Mend, `engine = "python"`), test.code == spec.SchedulerFailed)
		})
	}

	// Dask 2026.8.0 and later pass for a release that is new, but the same.
	unchanged := patched(t, `import distributed; distributed.__version__ = distributed.__version__.replace("2026.8.0", "2099.1.0")`)
	t.Run("defaults", func(t *testing.T) {
		t.Parallel()
		p := must(Start(t.Context(), unchanged))
		defer p.Close()
		h, want := p.Hello(), state.Defaults()
		want.Durations = h.State.Durations
		equal(t, reflect.DeepEqual(h.State, want) && h.Stealing && h.ReducesReplicas, true)
		equal(t, h.State.Durations["rechunk-split"], 1e-6)
		equal(t, h.StealInterval, 100*time.Millisecond)
	})
}
