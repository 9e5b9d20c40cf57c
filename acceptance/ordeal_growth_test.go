//go:build linux

package acceptance

import (
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/api"
)

// gauge is what one process had of something, each time that the cluster was at rest.
type gauge struct {
	pid      int32
	since    time.Time
	readings []float64
	// slack is what may come and go with pools of connections, threads and buffers.
	slack float64
}

type gauges map[string]*gauge

func (all gauges) note(name string, pid int32, reading, slack float64) {
	if all[name] == nil || all[name].pid != pid {
		all[name] = &gauge{pid: pid, since: time.Now(), slack: slack}
	}
	all[name].readings = append(all[name].readings, reading)
}

const mebibyte = 1 << 20

func (o *ordeal) measure() {
	// This also has the scheduler replace a Python that was killed.
	o.client.do("workload.empty_caches()")
	head, worker, metrics := o.head(), o.sparedWorker(), o.headMetrics()
	o.gauges.note("head: goroutines", head.Pid, metrics["go_goroutines"], 10)
	o.gauges.note("head: heap MiB", head.Pid, metrics["go_memstats_heap_alloc_bytes"]/mebibyte, 8)
	for _, p := range (processList{head, o.schedulersPython(), o.replicaOf(worker), worker.labProcess}) {
		o.gauges.note(p.part()+": resident MiB", p.Pid, float64(must(p.MemoryInfo()).RSS)/mebibyte, 12)
		o.gauges.note(p.part()+": threads", p.Pid, float64(must(p.NumThreads())), 5)
		o.gauges.note(p.part()+": descriptors", p.Pid, float64(must(p.NumFDs())), 8)
	}
	// The logs of ended replicas have a limit of their own.
	logs := filepath.Join(o.folder(), "logs")
	files := keeping(entriesBelow(o.folder()), func(path string) bool {
		return !strings.HasPrefix(path, logs) && !strings.Contains(path, "__pycache__")
	})
	o.gauges.note("files: state_dir", head.Pid, float64(len(files)), 5)
	o.gauges.note("files: spill disk", head.Pid, float64(len(entriesBelow(o.spillDir))), 5)
	if count := len(entriesBelow(logs)); count > 60 {
		o.t.Errorf("there are %d logs", count)
	}
}

// expectNoGrowth compares the least reading of a process's last quarter with the median of its second, since
// a leak raises the floor, and the first quarter fills caches.
func (o *ordeal) expectNoGrowth(long bool) {
	for _, name := range slices.Sorted(maps.Keys(o.gauges)) {
		g := o.gauges[name]
		count, slack := len(g.readings), g.slack
		if !long {
			slack *= 3 // pools are still filling, so only a leak by the task can show
		}
		if count < 4 {
			o.t.Errorf("%s was read only %d times", name, count)
			continue
		}
		quarter := func(i int) []float64 { return g.readings[i*count/4 : (i+1)*count/4] }
		early, late := slices.Sorted(slices.Values(quarter(1)))[len(quarter(1))/2], slices.Min(quarter(3))
		o.t.Logf("%-34s least by quarter %6.1f %6.1f %6.1f %6.1f, of %d readings in %s", name,
			slices.Min(quarter(0)), slices.Min(quarter(1)), slices.Min(quarter(2)), late, count, time.Since(g.since).Round(time.Second))
		if late > early+slack {
			o.t.Errorf("%s grew from %.1f to %.1f: %.0f", name, early, late, g.readings)
		}
	}
}

var metricLine = regexp.MustCompile(`(?m)^(\w+)(?:\{.*\})? (\S+)$`)

// headMetrics adds up each metric over its labels.
func (o *ordeal) headMetrics() map[string]float64 {
	client := http.Client{Timeout: patience, Transport: &http.Transport{
		TLSClientConfig: presenting(o.viewerBundle()), DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return o.cluster.Site.DialHead(ctx, clusterName)
		},
	}}
	response, err := client.Get("https://head" + api.MetricsPath)
	check(err)
	defer response.Body.Close()
	sums := map[string]float64{}
	for _, match := range metricLine.FindAllStringSubmatch(string(must(io.ReadAll(response.Body))), -1) {
		sums[match[1]] += must(strconv.ParseFloat(match[2], 64))
	}
	for _, name := range []string{"go_goroutines", "go_memstats_heap_alloc_bytes", "dask_scheduler_tasks"} {
		if _, served := sums[name]; !served {
			o.t.Fatalf("the head has no metric %s", name)
		}
	}
	return sums
}
