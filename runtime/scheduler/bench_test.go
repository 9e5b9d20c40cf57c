//go:build unix

package scheduler

import (
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"
	"text/tabwriter"

	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
	"github.com/daskform/terraform-provider-dask/runtime/python"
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

func printTable(rows ...string) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table)
	for _, row := range rows {
		fmt.Fprintln(table, row)
	}
	must(0, table.Flush())
}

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
			before := ask[usage](scheduler, nil)
			c.tasks = play(tasks) - finished
			after := ask[usage](scheduler, nil)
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
	printTable(rows...)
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
	printTable(rows...)
}

// BenchmarkWaitBesideStock times what users wait for, on two stock workers. The engines take turns, so that both meet the same machine.
func BenchmarkWaitBesideStock(b *testing.B) {
	const rounds = 5
	var clients [2]realClient
	for i, s := range []setup{ours, stock} {
		cluster := newCluster(b, s.engine, s.settings)
		cluster.startApart()
		cluster.startStockWorkers(2)
		clients[i] = cluster.realClient()
		clients[i].run(`import dask.array as da, numpy
			from uuid import uuid4
			c.wait_for_workers(2)
			large = numpy.ones(2**24)
			held = c.submit(numpy.ones, 2**24); wait(held)`)
	}
	rows := []string{fmt.Sprintf("MEDIAN OF %d\tGO\tSTOCK\tRATIO", rounds)}
	for _, program := range []shape{
		{"50 of submit().result() in turn", `[c.submit(abs, i, pure=False).result() for i in range(50)]`},
		{"500 submits, then a gather", `c.gather([c.submit(abs, i, pure=False) for i in range(500)])`},
		{"a map of 1,000, gathered", `c.gather(c.map(abs, range(1000), pure=False))`},
		{"the sum of 400 chunks", `da.ones((2000, 2000), chunks=100, name=f"ones-{uuid4().hex}").sum().compute()`},
		{"a gather of 128 MiB", `held.result()`},
		{"a scatter of 128 MiB", `c.scatter(large, hash=False)`},
	} {
		var samples [2][]float64
		for range rounds {
			for i, client := range clients {
				samples[i] = append(samples[i], client.run("seconds(lambda: "+program.code+")").(float64))
			}
		}
		inGo, inStock := median(samples[0]), median(samples[1])
		rows = append(rows, fmt.Sprintf("%s\t%.3f s\t%.3f s\t%.2f", program.name, inGo, inStock, inGo/inStock))
	}
	printTable(rows...)
}

func (c *cluster) startStockWorkers(count int) {
	start := must(python.Workers(c.TempDir(), worker.Drive))
	for i := range count {
		c.Cleanup(must(start(engine.WorkerConfig{
			Name: fmt.Sprint("worker-", i), Software: c.config.Software, HeadVersions: c.info.Versions, Scheduler: c.info.Address,
			Host: loopback, Threads: 1, MemoryLimit: 4 << 30, Credentials: c.credentials(pki.Replica), Log: io.Discard,
		})).Stop)
	}
}
