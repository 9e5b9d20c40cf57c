package control_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/control"
)

var rewrite = flag.Bool("rewrite", false, "replace the expected output in testdata with the actual; then review the diff")

const divider = "----\n"

// TestScenarios plays each file in testdata. A file is blocks with blank lines
// between: commands, a divider, and then what the loop did and where it stands.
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
	var log strings.Builder
	w := newWorld(t)
	w.onStep = func(out control.Output) { log.WriteString(describeStep(out)) }

	var blocks []string
	for block := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		script, want, _ := strings.Cut(block+"\n", divider)
		log.Reset()
		for line := range strings.Lines(script) {
			if !strings.HasPrefix(line, "#") {
				w.do(line)
			}
		}
		got := log.String() + w.status()
		if got != want && !*rewrite {
			t.Fatalf("%s:\n%s---- got\n%s---- want\n%s", path, script, got, want)
		}
		blocks = append(blocks, script+divider+got)
	}
	if *rewrite {
		if err := os.WriteFile(path, []byte(strings.Join(blocks, "\n")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func describeStep(out control.Output) string {
	var text strings.Builder
	for _, p := range out.Incidents {
		fmt.Fprintf(&text, "%s incident %s\n", p.Since.Sub(epoch), describeProblem(p))
	}
	for _, d := range out.Decisions {
		subject := d.Replica
		if subject == "" {
			subject = d.Pool
		}
		fmt.Fprintf(&text, "%s %s %s: %s\n", d.Time.Sub(epoch), d.Action, subject, d.Reason)
	}
	return text.String()
}

func describeProblem(p spec.Problem) string {
	text := p.Summary() + ": " + p.Message
	if p.LogTail != "" {
		text += " [log: " + p.LogTail + "]"
	}
	return text
}

// status is the loop's last report, and what truly became of tasks and data.
func (w *world) status() string {
	var text strings.Builder
	for _, p := range w.out.Pools {
		fmt.Fprintf(&text, "= %s: %s, wants %d%s\n", p.Name, p.Sizing, p.Desired, nonZero(
			tally{p.Pending, "pending"}, tally{p.Starting, "starting"}, tally{p.Ready, "ready"},
			tally{p.Draining, "draining"}, tally{p.Outdated, "outdated"}, tally{p.Workers, "registered"}))
	}
	running, keys := 0, 0
	for _, worker := range w.engine.workers {
		running += len(worker.tasks)
		keys += len(worker.data)
	}
	e := &w.engine
	if tasks := nonZero(tally{len(e.waiting), "waiting"}, tally{running, "running"},
		tally{e.finished, "finished"}, tally{e.interrupted, "interrupted"}); tasks != "" {
		fmt.Fprintf(&text, "= tasks:%s\n", tasks[1:])
	}
	if data := nonZero(tally{keys, "held"}, tally{e.lostKeys, "lost"}); data != "" {
		fmt.Fprintf(&text, "= keys:%s\n", data[1:])
	}
	for _, p := range w.out.Problems {
		fmt.Fprintf(&text, "! %s since %s, %s\n", p.Severity, p.Since.Sub(epoch), describeProblem(p))
	}
	return text.String()
}

type tally struct {
	count int
	label string
}

func nonZero(tallies ...tally) (text string) {
	for _, t := range tallies {
		if t.count > 0 {
			text += fmt.Sprintf(", %d %s", t.count, t.label)
		}
	}
	return text
}
