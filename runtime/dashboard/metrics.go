package dashboard

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Metrics serves the record to Prometheus, with the head's own use of memory, files and goroutines.
func (r *Recorder) Metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{r}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type collector struct{ *Recorder }

// Describe names nothing, since which series there are changes.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := emitter(out)
	c.collectTasks(e)
	c.collectWorkers(e)
	c.collectPools(e)
}

type emitter chan<- prometheus.Metric

// series emits one value of a metric, with its labels' values.
type series func(value float64, labels ...string)

func (e emitter) metric(kind prometheus.ValueType, name, help string, labels []string) series {
	description := prometheus.NewDesc(name, help, labels, nil)
	return func(value float64, labels ...string) {
		if metric, err := prometheus.NewConstMetric(description, kind, value, labels...); err == nil {
			e <- metric
		}
	}
}

func (e emitter) gauge(name, help string, labels ...string) series {
	return e.metric(prometheus.GaugeValue, name, help, labels)
}

func (e emitter) counter(name, help string, labels ...string) series {
	return e.metric(prometheus.CounterValue, name, help, labels)
}

func (s series) each(counts map[string]int, labels ...string) {
	for last, count := range counts {
		s(float64(count), append(labels, last)...)
	}
}

func (c collector) collectTasks(e emitter) {
	entered := e.counter("dask_scheduler_prefix_state_totals_total", "Tasks that have come into each state.", "task_prefix_name", "state")
	seconds := e.counter("dask_scheduler_tasks_compute_seconds_total", "Time that tasks have computed for.", "task_prefix_name")
	tasks := map[string]int{"released": 0, "waiting": 0, "no-worker": 0, "queued": 0, "processing": 0, "memory": 0, "erred": 0}
	for name, k := range c.kinds.byName {
		entered.each(k.Entered, name)
		seconds(k.Seconds, name)
		for state, count := range k.Tasks {
			tasks[state] += count
		}
	}
	e.gauge("dask_scheduler_tasks", "Tasks that the scheduler knows.", "state").each(tasks)
	e.counter("dask_scheduler_tasks_forgotten_total", "Tasks that the scheduler has forgotten.")(float64(c.kinds.forgotten))
	e.gauge("dask_scheduler_clients", "Clients that are connected.")(float64(c.clients))
}

func (c collector) collectWorkers(e emitter) {
	threads := e.gauge("dask_worker_threads", "A worker's threads.", "pool", "worker")
	cpu := e.gauge("dask_worker_cpu_cores", "Cores that a worker keeps busy.", "pool", "worker")
	limit := e.gauge("dask_worker_memory_limit_bytes", "A worker's memory limit.", "pool", "worker")
	memory := e.gauge("dask_worker_memory_bytes", "A worker's results in memory, the rest of its memory, and its results on disk.", "pool", "worker", "type")
	states := map[string]int{"idle": 0, "partially_saturated": 0, "saturated": 0, "paused": 0, "retiring": 0}
	for _, w := range c.workerViews() {
		states[w.state()]++
		threads(float64(w.Threads), w.Pool, w.Name)
		cpu(w.CPU/100, w.Pool, w.Name)
		limit(float64(w.MemoryLimit), w.Pool, w.Name)
		memory(float64(w.Managed), w.Pool, w.Name, "managed")
		memory(float64(w.MemoryUsed-w.Managed), w.Pool, w.Name, "unmanaged")
		memory(float64(w.Spilled), w.Pool, w.Name, "spilled")
	}
	e.gauge("dask_scheduler_workers", "Workers that are registered.", "state").each(states)
	e.counter("dask_scheduler_workers_added_total", "Workers that have joined.")(float64(c.joined))
	e.counter("dask_scheduler_workers_removed_total", "Workers that have left.")(float64(c.left))
}

func (w workerView) state() string {
	switch {
	case w.Status == "paused":
		return "paused"
	case w.Status != "running":
		return "retiring"
	case w.Tasks < w.Threads:
		return "idle"
	case w.Tasks == w.Threads:
		return "partially_saturated"
	}
	return "saturated"
}

func (c collector) collectPools(e emitter) {
	wanted := e.gauge("dask_pool_desired_replicas", "Replicas that a pool should have.", "pool")
	replicas := e.gauge("dask_pool_replicas", "Replicas that a pool has.", "pool", "state")
	workers := e.gauge("dask_pool_workers", "A pool's workers that are registered.", "pool")
	hours := e.counter("dask_pool_replica_hours_total", "Time for which a pool's replicas have held a place.", "pool")
	for _, p := range c.status.Pools {
		wanted(float64(p.Desired), p.Name)
		replicas.each(map[string]int{"pending": p.Pending, "starting": p.Starting, "ready": p.Ready, "draining": p.Draining}, p.Name)
		workers(float64(p.Workers), p.Name)
		hours(c.pools[p.Name].hoursAt(c.now()), p.Name)
	}

	type sort struct {
		pool     string
		code     spec.Code
		severity spec.Severity
	}
	counts := map[sort]int{}
	for _, p := range c.status.Problems {
		counts[sort{p.Pool, p.Code, p.Severity}]++
	}
	problems := e.gauge("dask_problems", "Problems that hold now. One of the whole cluster has no pool.", "pool", "code", "severity")
	for s, count := range counts {
		problems(float64(count), s.pool, string(s.code), string(s.severity))
	}
}
