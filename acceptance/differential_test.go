//go:build unix

package acceptance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// outcome is what one case of testdata/differential gave.
type outcome struct{ Case, Value, Error string }

func TestDifferentialOnTheNewestDask(t *testing.T) { compareEngines(t, python) }
func TestDifferentialOnTheOldestDask(t *testing.T) { compareEngines(t, os.Getenv("LAB_OLDEST_PYTHON")) }

// compareEngines has stock Dask as the oracle: each case must give the same on the Go engine.
// LAB_CASES is a pattern that picks some.
func compareEngines(t *testing.T, interpreter string) {
	if backendName != "local" {
		t.Skip("the backend makes no difference here")
	}
	if interpreter == "" {
		t.Skip("make test installs it")
	}
	t.Parallel()
	want, _ := runCases(t, interpreter, spec.EnginePython)
	got, logs := runCases(t, interpreter, spec.EngineGo)
	equal(t, "cases that ran", len(got), max(1, len(want)))
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if want[name].Error != "" || got[name] != want[name] {
			t.Errorf("%s\nstock: %s%s\ngo:    %s%s", name, want[name].Value, want[name].Error, got[name].Value, got[name].Error)
		}
	}
	if t.Failed() && os.Getenv("LAB_CASES") != "" {
		t.Log(logs)
	}
}

// caseConfig has a preload, lets a few bytes be worth rebalancing, and has no timer drop the copies that a case looks at.
const caseConfig = `config = {
  "distributed.scheduler.active-memory-manager.start"        = false
  "distributed.worker.preload"                               = jsonencode(["preload"])
  "distributed.worker.memory.rebalance.measure"              = "managed"
  "distributed.worker.memory.rebalance.sender-min"           = 0
  "distributed.worker.memory.rebalance.sender-recipient-gap" = 0
}
`

// runCases runs them on three workers with two threads each, of which one has the resource "licence".
func runCases(t *testing.T, interpreter, engine string) (outcomes map[string]outcome, logs string) {
	l := newSequentialLab(t)
	outcomes = map[string]outcome{}
	l.run(l.step(
		cluster(caseConfig+fmt.Sprintf("python = %q\nengine = %q\nenv = { PYTHONPATH = %q }", interpreter, engine, must(filepath.Abs("testdata/differential")))),
		pool("cpu", "replicas = 1\nprocesses = 2\nthreads = 2\nmemory = \"4GB\""),
		pool("licensed", "replicas = 1\nthreads = 2\nmemory = \"2GB\"\nresources = { licence = 1 }"),
	).then(func() {
		var stderr bytes.Buffer
		cmd := exec.Command(daskctlPath(), "run", l.id(), "--", interpreter, "testdata/differential/run.py", os.Getenv("LAB_CASES"))
		cmd.Stderr = &stderr
		output, err := cmd.Output()
		if logs = stderr.String() + l.logs(); err != nil {
			t.Errorf("on the %s engine: %v\n%s", engine, err, logs)
		}
		for line := range bytes.Lines(output) {
			var o struct {
				outcome
				Seconds float64
			}
			check(json.Unmarshal(line, &o))
			outcomes[o.Case] = o.outcome
			if os.Getenv("LAB_CASES") != "" {
				t.Logf("%s %5.2fs %s: %.200s", engine, o.Seconds, o.Case, o.Value)
			}
		}
	}))
	return outcomes, logs
}
