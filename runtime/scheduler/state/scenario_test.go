package state

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/scenario"
)

func TestScenarios(t *testing.T) {
	scenario.PlayAll(t, func(t *testing.T) scenario.World {
		w := newWorld(t)
		return scenario.World{Do: w.do, Check: w.checkValues, Output: func() string {
			defer w.trace.Reset()
			return w.trace.String() + w.status()
		}}
	})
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
