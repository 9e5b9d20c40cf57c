package state

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var rewrite = flag.Bool("rewrite", false, "replace the expected output in testdata with the actual; then review the diff")

const divider = "----\n"

// TestScenarios plays each file in testdata. A file is blocks with blank lines between:
// commands (see world.do), a divider, and then what the scheduler did and where it stands.
func TestScenarios(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no scenarios: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) { playScenario(t, path) })
	}
}

func playScenario(t *testing.T, path string) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	w := newWorld(t)
	var blocks []string
	for block := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		script, want, _ := strings.Cut(block+"\n", divider)
		w.trace.Reset()
		for line := range strings.Lines(script) {
			if !strings.HasPrefix(line, "#") {
				w.do(line)
			}
		}
		got := w.trace.String() + w.status()
		if got != want && !*rewrite {
			t.Fatalf("%s:\n%s---- got\n%s---- want\n%s", path, script, got, want)
		}
		blocks = append(blocks, script+divider+got)
	}
	w.checkValues()
	if *rewrite {
		if err := os.WriteFile(path, []byte(strings.Join(blocks, "\n")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func (w *world) status() string {
	var text strings.Builder
	for _, worker := range w.s.Workers() {
		fmt.Fprintf(&text, "= %s ran %d, had up to %d at once, holds %d\n", worker.Name, simOf(worker).ran, simOf(worker).mostTasks, len(worker.Held()))
	}
	counts := map[string]int{}
	for _, t := range w.s.Tasks() {
		counts[t.Status().String()]++
	}
	var tallies []string
	for _, status := range slices.Sorted(maps.Keys(counts)) {
		tallies = append(tallies, fmt.Sprintf(" %d %s", counts[status], status))
	}
	fmt.Fprintf(&text, "= tasks at %s:%s\n", w.now, strings.Join(tallies, ","))
	for _, d := range w.s.Demand() {
		fmt.Fprintf(&text, "= demand: %d tasks, %.3gs, resources %v, loose %t, pinned %t\n", d.Tasks, d.Seconds, d.Resources, d.Loose, d.Pinned)
	}
	if w.peakBytes >= 1e6 {
		fmt.Fprintf(&text, "= peak memory: %d MB\n", w.peakBytes/1e6)
	}
	return text.String()
}
