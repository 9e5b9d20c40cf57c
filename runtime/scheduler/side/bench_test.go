//go:build unix

package side

import (
	"strconv"
	"syscall"
	"testing"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// BenchmarkExpand reports the CPU time that each side takes for a task.
func BenchmarkExpand(b *testing.B) {
	p := startPool(b, nil)
	for _, load := range []struct{ name, code string }{
		{"map", `client.map(abs, range(10000), pure=False)`},
		{"map-main", `client.map(lambda x: x, range(10000), pure=False)`},
		{"array", `import dask.array as da
			client.compute((da.ones((1000, 1000), chunks=10) + 1).sum())`},
		{"array-unfused", `import dask.array as da
			x = da.random.default_rng(1).random((500, 500), chunks=10)
			client.compute((x + x.T).mean(axis=0)[::2].sum())`},
		{"submit", `for i in range(1000): client.submit(abs, i)`},
		{"submit-main", `for i in range(1000): client.submit(lambda x: x, i)`},
	} {
		b.Run(load.name, func(b *testing.B) {
			graphs := sentBy(load.code)
			run := func() (tasks int) {
				e := p.Expand(b.Context(), graphs)
				defer e.Close()
				for range graphs {
					tasks += len(must(e.Next()).Nodes)
				}
				return tasks
			}
			run()
			clock := sentBy(`import time; sent.append({"op": "run_function", "function": dumps(lambda: repr(time.process_time()))})`)[0]
			tasks, python, own := 0, secondsOf(must(p.Call(b.Context(), clock))), ownSeconds()
			for b.Loop() {
				tasks += run()
			}
			b.ReportMetric((ownSeconds()-own)*1e6/float64(tasks), "go-µs/task")
			b.ReportMetric((secondsOf(must(p.Call(b.Context(), clock)))-python)*1e6/float64(tasks), "python-µs/task")
		})
	}
}

func secondsOf(reply wire.Value) float64 {
	return must(strconv.ParseFloat(show(reply, `value["result"]`), 64))
}

func ownSeconds() float64 {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}
