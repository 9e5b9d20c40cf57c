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
	"github.com/daskform/terraform-provider-dask/runtime/internal/rig"
)

const (
	workersPerPool, tasksPerWorker = 100, 25
	// idleTime has whole rounds of reports, and a heartbeat from each of 2,000 workers.
	idleTime = 3 * api.Hold
	requests = 40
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

		// A Client takes ten times as long over ten times the tasks, and all that while ten times the workers report.
		tasks := workers * tasksPerWorker
		busy := c.compute(tasks)
		note(fmt.Sprintf("%d tasks a worker, with idling", tasksPerWorker), busy, 1)
		note("the same, less idling", busy.less(idle), 1)
		note("status, less idling", c.request("status", api.StatusPath, c.Viewer).less(idle), requests)
		note("metrics, less idling", c.request("metrics", api.MetricsPath, c.Viewer).less(idle), requests)
		note("the dashboard's view, less idling", c.request("view", api.DashboardPath+"view", c.Client.Bundle).less(idle), requests)

		note("half drain and leave", c.resize("halve", workersPerPool/2), 1)
		c.resize("rejoin", workersPerPool)
		note("all drain and leave", c.resize("leave", 0), 1)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(busy.less(idle).Seconds*1e6/float64(tasks), "µs/task")
	})
	return figures
}

// less takes away what idling for the same time costs.
func (u usage) less(idle usage) usage {
	share := u.WallSeconds / idle.WallSeconds
	return usage{Seconds: u.Seconds - share*idle.Seconds, AllocatedBytes: u.AllocatedBytes - share*idle.AllocatedBytes}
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

// compute has a real Client map and release some tasks, after a few that pay for imports.
func (c *cluster) compute(tasks int) usage {
	client := rig.StartClient(c, c.Client.Address, c.Client.Bundle)
	play := func(n int) {
		client.Run(fmt.Sprintf("futures = c.map(abs, range(%d), pure=False); wait(futures); del futures", n))
		rig.Eventually(c, "all results were released", func() bool { return c.fleet.held() == 0 })
	}
	play(100)
	return c.during(phase{Name: "tasks"}, func() { play(tasks) })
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
