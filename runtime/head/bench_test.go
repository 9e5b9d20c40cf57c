//go:build unix

package head_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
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
	requests = 10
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
		c := startCluster(b, fmt.Sprint("of", workers))
		note := func(name string, used usage, times float64) {
			figures = append(figures, figure{name + ": CPU", "ms", used.Seconds * 1e3 / times}, figure{"  allocated", "MiB", used.AllocatedBytes / (1 << 20) / times})
		}

		note("all join", c.during(phase{"join", pools(workers, workersPerPool)}, func() {
			rig.Eventually(b, "all workers registered", func() bool { return len(c.fleet.registered()) >= workers })
			c.awaitSize(workers)
		}), 1)

		idle := c.during(phase{Name: "idle"}, func() { time.Sleep(idleTime) })
		note("a second idle", idle, idleTime.Seconds())
		figures = append(figures, figure{"live heap and stacks", "MiB", idle.LiveBytes / (1 << 20)}, figure{"goroutines", "", idle.Goroutines})

		client := rig.StartClient(b, c.Client.Address, c.Client.Bundle)
		play := func(tasks int) {
			client.Run(fmt.Sprintf(`futures = c.map(abs, range(%d), pure=False); wait(futures); del futures`, tasks))
			rig.Eventually(b, "all results were released", func() bool { return c.fleet.held() == 0 })
		}
		play(100)
		tasks := workers * tasksPerWorker
		busy := c.during(phase{Name: "tasks"}, func() { play(tasks) })
		note(fmt.Sprintf("%d tasks for each worker", tasksPerWorker), busy, 1)

		for _, page := range []struct {
			name, path string
			bundle     pki.Bundle
		}{{"status", api.StatusPath, c.Viewer}, {"metrics", api.MetricsPath, c.Viewer}, {"view", api.DashboardPath + "view", c.Client.Bundle}} {
			get := c.getter(page.path, page.bundle)
			get()
			note("GET "+page.path, c.during(phase{Name: page.name}, func() {
				for range requests {
					get()
				}
			}), requests)
		}

		note("all drain and leave", c.during(phase{"leave", pools(workers, 0)}, func() {
			rig.Eventually(b, "all replicas ended", func() bool { return c.fleet.running.Load() == 0 })
			c.awaitSize(0)
		}), 1)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(busy.Seconds*1e6/float64(tasks), "µs/task")
	})
	return figures
}

// pools are enough for some workers, and each has the given size.
func pools(workers, size int) (all []spec.Pool) {
	for i := range workers / workersPerPool {
		all = append(all, spec.Pool{
			Name: fmt.Sprint("pool", i), Replicas: &size, Shape: spec.Shape{Cores: 1, Memory: "4GiB", Processes: 1, Threads: 1},
			DrainTimeout: spec.DefaultDrainTimeout, DeathTimeout: spec.DefaultDeathTimeout, StartTimeout: "10m",
		})
	}
	return all
}

// cluster has its head in a process that does nothing else.
type cluster struct {
	*testing.B
	entrance
	head  *rig.Dialogue
	fleet *fleet
	api   *api.Client
}

func startCluster(b *testing.B, name string) *cluster {
	software := spec.Software{Python: rig.Python(b), Env: map[string]string{"OPENBLAS_NUM_THREADS": "1"}}
	launches, toFleet := pipe(b)
	fromFleet, news := pipe(b)
	cmd := exec.Command(rig.Must(os.Executable()))
	cmd.Env, cmd.ExtraFiles = append(os.Environ(), folderVariable+"="+b.TempDir()), []*os.File{toFleet, fromFleet}
	c := &cluster{B: b, head: rig.StartDialogue(b, cmd)}
	c.entrance = rig.Ask[entrance](c.head, spec.Cluster{
		Name: name, Software: software, Engine: spec.EngineGo, CAVersion: 1, CertificateLifetime: "24h", RuntimeVersion: "0.1.0",
	})
	c.fleet, c.api = &fleet{dialHead: c.dial, news: json.NewEncoder(news)}, api.NewClient(rig.Must(pki.NewIdentity(c.Viewer)), c.dial)
	go c.fleet.serve(b.Context(), launches)
	return c
}

func pipe(b *testing.B) (from, to *os.File) {
	from, to, err := os.Pipe()
	rig.Must(0, err)
	b.Cleanup(func() { _, _ = from.Close(), to.Close() })
	return from, to
}

func (c *cluster) dial(ctx context.Context) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", c.Control)
}

func (c *cluster) during(p phase, work func()) usage {
	rig.Ask[any](c.head, p)
	work()
	return rig.Ask[usage](c.head, nil)
}

// awaitSize follows the status as an apply does, and fails on any incident.
func (c *cluster) awaitSize(size int) {
	status := &spec.Status{}
	rig.Eventually(c, "the pools had their size", func() bool {
		if status = rig.Must(c.api.Status(c.Context(), status.Sequence)); len(status.Incidents) > 0 {
			c.Fatal(status.Incidents[0])
		}
		ready, replicas := 0, 0
		for _, pool := range status.Pools {
			ready, replicas = ready+pool.Ready, replicas+len(pool.Replicas)
		}
		return ready == size && replicas == size && status.Workers == size
	})
}

// getter keeps its connection from one request to the next.
func (c *cluster) getter(path string, bundle pki.Bundle) func() {
	client := http.Client{Transport: &http.Transport{TLSClientConfig: rig.Must(pki.NewIdentity(bundle)).Dialer(pki.Head)}}
	return func() {
		response, err := client.Get("https://" + c.Control + path)
		rig.Must(0, err)
		defer response.Body.Close()
		if rig.Must(io.Copy(io.Discard, response.Body)); response.StatusCode != http.StatusOK {
			c.Fatal(path, "answered", response.Status)
		}
	}
}
