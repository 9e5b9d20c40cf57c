package control_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/scenario"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/control"
)

func TestScenarios(t *testing.T) {
	scenario.PlayAll(t, func(t *testing.T) scenario.World {
		var log strings.Builder
		w := newWorld(t)
		w.onStep = func(out control.Output) { log.WriteString(describeStep(out)) }
		return scenario.World{Do: w.do, Output: func() string {
			defer log.Reset()
			return log.String() + w.status()
		}}
	})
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
