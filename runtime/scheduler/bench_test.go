//go:build unix

package scheduler

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/daskform/terraform-provider-dask/runtime/internal/rig"
)

const benchRounds = 3

var largeTasks = flag.Int("large", 1_000_000, "how many tasks BenchmarkCostAtScale gives to its larger cluster")

// setup is an engine with its settings.
type setup struct {
	name, engine string
	settings     map[string]string
}

var (
	ours          = setup{"go", "go", nil}
	stock         = setup{"stock", "python", nil}
	stockUnqueued = setup{"stock-inf", "python", map[string]string{"distributed.scheduler.worker-saturation": "inf"}}
)

// shape is a program that computes about n tasks, and then releases them.
type shape struct{ name, code string }

var shapes = []shape{
	{"map", `futures = c.map(abs, range(n), pure=False); wait(futures); del futures`},
	// Each chunk is made, added to its mirror image and summed, and the sums are summed in a tree.
	{"array", `import dask.array as da
		x = da.ones((10 * round((n / 2.33) ** 0.5),) * 2, chunks=10, name=f"ones-{uuid4().hex}")
		total = c.compute((x + x.T).sum()); wait(total); del total`},
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

// cost is microseconds of CPU for each of some tasks.
type cost struct {
	usage
	tasks int
}

// costOf gives the medians of some rounds on a new scheduler, after a small one that pays for imports.
func costOf(b *testing.B, s setup, program shape, workers, tasks, rounds int) (c cost) {
	b.Run(fmt.Sprintf("%s/%s/%dx%d", program.name, s.name, workers, tasks), func(b *testing.B) {
		cluster := newCluster(b, s.engine, s.settings)
		scheduler := cluster.startApart()
		fleet := make([]*simWorker, workers)
		for i := range fleet {
			fleet[i] = cluster.simWorker(faults{})
		}
		client := cluster.realClient()
		client.run("from uuid import uuid4")
		// play returns how many tasks have ever finished, once all results are released.
		play := func(n int) (finished int) {
			client.run(fmt.Sprintf("n = %d\n%s", n, program.code))
			for _, w := range fleet {
				eventually(b, "all results were released", func() bool { held, _, _ := w.counts(); return held == 0 })
				_, own, _ := w.counts()
				finished += own
			}
			client.run("c.scheduler_info(n_workers=0) and None")
			return finished
		}
		var inGo, inPython []float64
		for finished := play(500); len(inGo) < rounds; finished += c.tasks {
			before := rig.Ask[usage](scheduler, nil)
			c.tasks = play(tasks) - finished
			after := rig.Ask[usage](scheduler, nil)
			inGo = append(inGo, (after.Go-before.Go)*1e6/float64(c.tasks))
			inPython = append(inPython, (after.Python-before.Python)*1e6/float64(c.tasks))
		}
		c.usage = usage{median(inGo), median(inPython)}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(c.Go, "go-µs/task")
		b.ReportMetric(c.Python, "python-µs/task")
	})
	return c
}

// BenchmarkCostBesideStock gives each scheduler the same programs and ten simulated workers.
func BenchmarkCostBesideStock(b *testing.B) {
	const workers, tasks = 10, 10_000
	rows := []string{"CPU FOR A TASK\tTASKS\tSTOCK\tSTOCK, SATURATION INF\tGO\tITS PYTHON\tGO / BETTER STOCK (AT MOST 0.1)\tWITH PYTHON (AT MOST 0.33)"}
	for _, program := range shapes {
		measure := func(s setup) cost { return costOf(b, s, program, workers, tasks, benchRounds) }
		queued, unqueued, c := measure(stock).Python, measure(stockUnqueued).Python, measure(ours)
		better := min(queued, unqueued)
		rows = append(rows, fmt.Sprintf("%s\t%d\t%.0f µs\t%.0f µs\t%.1f µs\t%.1f µs\t%.3f\t%.3f",
			program.name, c.tasks, queued, unqueued, c.Go, c.Python, c.Go/better, (c.Go+c.Python)/better))
	}
	rig.PrintTable(rows...)
}

// BenchmarkCostAtScale compares the Go scheduler with itself.
func BenchmarkCostAtScale(b *testing.B) {
	rows := []string{"CPU FOR A TASK\tWORKERS\tTASKS\tGO\tITS PYTHON\tGO / SMALL (AT MOST 2)\tWITH PYTHON (AT MOST 2)"}
	for _, program := range shapes {
		small, large := costOf(b, ours, program, 10, *largeTasks/10, 1), costOf(b, ours, program, 1000, *largeTasks, 1)
		rows = append(rows,
			fmt.Sprintf("%s\t10\t%d\t%.1f µs\t%.1f µs\t\t", program.name, small.tasks, small.Go, small.Python),
			fmt.Sprintf("%s\t1000\t%d\t%.1f µs\t%.1f µs\t%.2f\t%.2f",
				program.name, large.tasks, large.Go, large.Python, large.Go/small.Go, (large.Go+large.Python)/(small.Go+small.Python)))
	}
	rig.PrintTable(rows...)
}
