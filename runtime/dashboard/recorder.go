// Package dashboard keeps a bounded record of what a cluster does, and serves it as pages and as metrics.
// Nothing here feeds back into a decision.
package dashboard

import (
	"strings"
	"sync"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
)

const (
	keptUsage = 900
	// mostName is in bytes. A key's prefix can be any text.
	mostName = 200
)

// Recorder is safe for concurrent use. Its times are seconds since 1970.
type Recorder struct {
	clock func() time.Time

	mu sync.Mutex
	// status never changes once it is here.
	status   *spec.Status
	pools    pools
	clients  int
	workers  map[string]engine.WorkerActivity
	usage    []usage
	kinds    kinds
	failures failures
	stream   stream
	// joined and left count workers.
	joined, left int
}

// usage is that of all workers together.
type usage struct {
	Time    float64 `json:"time"`
	CPU     float64 `json:"cpu"`
	Threads int     `json:"threads"`
	Memory  int64   `json:"memory"`
	Limit   int64   `json:"limit"`
}

// NewRecorder returns an empty one.
func NewRecorder(clock func() time.Time) *Recorder {
	return &Recorder{clock: clock, status: &spec.Status{}, pools: pools{}, kinds: kinds{byName: map[string]*kind{}}, stream: stream{tracks: map[string]*track{}}}
}

func (r *Recorder) now() float64 { return float64(r.clock().UnixMicro()) / 1e6 }

// TakeStatus keeps the status, which the caller must not change.
func (r *Recorder) TakeStatus(status *spec.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status = status
	r.pools.take(status.Pools, r.now())
}

// TakeActivity takes a scheduler's report.
func (r *Recorder) TakeActivity(activity engine.Activity) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.now()
	r.clients = activity.Clients
	r.kinds.take(activity.Kinds, now)
	r.failures.take(activity.Kinds, now)
	r.stream.take(activity.Workers, now)

	total := usage{Time: now, Threads: r.status.Threads, Limit: r.status.MemoryBytes}
	workers, stayed := make(map[string]engine.WorkerActivity, len(activity.Workers)), 0
	for _, w := range activity.Workers {
		if _, known := r.workers[w.Name]; known {
			stayed++
		}
		w.Runs = nil
		workers[w.Name] = w
		total.CPU += w.CPU
	}
	r.joined, r.left, r.workers = r.joined+len(workers)-stayed, r.left+len(r.workers)-stayed, workers
	if len(r.usage) == 0 || now-r.usage[len(r.usage)-1].Time >= 1 {
		for _, w := range r.status.WorkerList {
			total.Memory += w.MemoryUsed
		}
		r.usage = append(last(r.usage, keptUsage-1), total)
	}
}

func last[T any](items []T, n int) []T { return items[max(0, len(items)-n):] }

func shortName(name string) string {
	return strings.ToValidUTF8(name[:min(len(name), mostName)], "\uFFFD")
}
