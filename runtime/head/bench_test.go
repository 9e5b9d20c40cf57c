//go:build unix

package head_test

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/api"
	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
	"github.com/daskform/terraform-provider-dask/runtime/internal/rig"
)

const (
	workersPerPool, tasksPerWorker = 100, 25
	// idleTime has whole rounds of reports, and a heartbeat from each of 2,000 workers.
	idleTime = 3 * api.Hold
	requests = 20
)

var largeWorkers = flag.Int("large", 2000, "how many workers BenchmarkHeadAtScale gives to its larger cluster: a multiple of 1,000")

// figure is a cost of the whole cluster.
type figure struct {
	name, unit string
	value      float64
}

// BenchmarkHeadAtScale compares a head with itself at a tenth of the workers, pools and tasks.
func BenchmarkHeadAtScale(b *testing.B) {
	small, large := costsOf(b, *largeWorkers/10), costsOf(b, *largeWorkers)
	rows := []string{fmt.Sprintf("THE HEAD\t%d WORKERS\t%d WORKERS\tGROWTH (AT MOST 10)", *largeWorkers/10, *largeWorkers)}
	for i := range min(len(small), len(large)) {
		s, l := small[i], large[i]
		rows = append(rows, fmt.Sprintf("%s\t%.1f %s\t%.1f %s\t%.1f", s.name, s.value, s.unit, l.value, l.unit, l.value/s.value))
	}
	rig.PrintTable(rows...)
}

func costsOf(b *testing.B, workers int) (figures []figure) {
	b.Run(fmt.Sprint("workers=", workers), func(b *testing.B) {
		c := startCluster(b, workers)
		// note gives the cost of one of some times that a thing was done.
		note := func(name string, used usage, times float64) {
			figures = append(figures, figure{name + ": CPU", "ms", used.Seconds * 1e3 / times}, figure{"  allocated", "MiB", used.AllocatedBytes / (1 << 20) / times})
		}
		note("all join", c.resize("join", workersPerPool), 1)

		idle := c.during(phase{Name: "idle"}, func() { time.Sleep(idleTime) })
		note("a second idle", idle, idle.WallSeconds)
		figures = append(figures, figure{"live heap and stacks", "MiB", idle.LiveBytes / (1 << 20)}, figure{"goroutines", "", idle.Goroutines})

		tasks := workers * tasksPerWorker
		busy := c.compute(tasks)
		note(fmt.Sprint(tasksPerWorker, " tasks for each worker"), busy, 1)
		note("status", c.request("status", api.StatusPath, c.Viewer), requests)
		note("metrics", c.request("metrics", api.MetricsPath, c.Viewer), requests)
		note("the dashboard's view", c.request("view", api.DashboardPath+"view", c.Client.Bundle), requests)

		note("half drain and leave", c.resize("halve", workersPerPool/2), 1)
		c.resize("rejoin", workersPerPool)
		client := rig.StartClient(c, c.Client.Address, c.Client.Bundle)
		client.Run(fmt.Sprintf("kept = c.map(abs, range(%d))\nwait(kept) and None", tasks))
		note("half hand over their results and leave", c.resize("hand-over", workersPerPool/2), 1)
		client.Run("c.close()")
		c.resize("rejoin", workersPerPool)
		note("all drain and leave", c.resize("leave", 0), 1)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(busy.Seconds*1e6/float64(tasks), "µs/task")
	})
	return figures
}

// resize gives each pool a size, waits until the status shows that, and fails on any incident.
func (c *cluster) resize(name string, each int) usage {
	p, size := phase{Name: name}, c.pools*each
	for i := range c.pools {
		p.Apply = append(p.Apply, spec.Pool{
			Name: fmt.Sprint("pool", i), Replicas: &each, Shape: spec.Shape{Cores: 1, Memory: "4GiB", Processes: 1, Threads: 1},
			DrainTimeout: spec.DefaultDrainTimeout, DeathTimeout: spec.DefaultDeathTimeout, StartTimeout: "10m",
		})
	}
	return c.during(p, func() {
		// Each status is as long as the cluster is large, so it is asked for only at the end.
		rig.Eventually(c, "the fleet had its size", func() bool { return c.fleet.running.Load() == int64(size) })
		status := &spec.Status{}
		rig.Eventually(c, "the pools had their size", func() bool {
			if status = rig.Must(c.api.Status(c.Context(), status.Sequence)); len(status.Incidents) > 0 {
				c.Fatal(status.Incidents[0])
			}
			return status.Workers == size && !slices.ContainsFunc(status.Pools, func(p spec.PoolStatus) bool { return p.Ready != each || len(p.Replicas) != each })
		})
	})
}

// compute measures tasks from their start to their release. They wait for one that only a late
// worker may run, since a real Client takes far longer to submit them, and the head idles meanwhile.
func (c *cluster) compute(tasks int) usage {
	rig.StartClient(c, c.Client.Address, c.Client.Bundle).Run(fmt.Sprintf(`from distributed import fire_and_forget
		gate = c.submit(abs, 0, workers="late")
		fire_and_forget(c.map(max, range(%[1]d), [gate] * %[1]d, pure=False))
		del gate
		wait(c.submit(abs, 1)) and None`, tasks))
	late := engine.WorkerConfig{Name: "late", Scheduler: c.Client.Address, Identity: rig.Must(pki.NewIdentity(c.Client.Bundle))}
	return c.during(phase{Name: "tasks"}, func() {
		w := rig.Must(rig.StartWorker(c.Context(), late, rig.Faults{}))
		defer w.Stop()
		rig.Eventually(c, "all tasks were run and released", func() bool {
			held, finished := c.fleet.counts()
			_, own, _ := w.Counts()
			return finished+own > tasks && held == 0
		})
	})
}

// request asks for a path many times, on a connection that is open already.
func (c *cluster) request(name, path string, bundle pki.Bundle) usage {
	client := http.Client{Transport: &http.Transport{TLSClientConfig: rig.Must(pki.NewIdentity(bundle)).Dialer(pki.Head)}}
	get := func() {
		response, err := client.Get("https://" + c.Control + path)
		rig.Must(0, err)
		defer response.Body.Close()
		if rig.Must(io.Copy(io.Discard, response.Body)); response.StatusCode != http.StatusOK {
			c.Fatal(path, "answered", response.Status)
		}
	}
	get()
	return c.during(phase{Name: name}, func() {
		for range requests {
			get()
		}
	})
}
