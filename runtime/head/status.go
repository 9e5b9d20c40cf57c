package head

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/control"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
)

const (
	keptDecisions = 200
	keptIncidents = 50
	// waitingPatience keeps an ordinary scale-up from warning each client.
	waitingPatience = 15 * time.Second
)

// history is the control loop's latest word, and the last things that it did.
type history struct {
	pools     []spec.PoolStatus
	problems  []spec.Problem
	decisions []spec.Decision
	incidents []spec.Problem
}

func (h *history) record(out control.Output, logger hclog.Logger) {
	for _, d := range out.Decisions {
		logger.Info(d.Action, "pool", d.Pool, "replica", d.Replica, "reason", d.Reason)
	}
	for _, incident := range out.Incidents {
		logger.Warn(string(incident.Code), "pool", incident.Pool, "cause", incident.Message)
	}
	h.pools, h.problems = out.Pools, out.Problems
	h.decisions = latest(h.decisions, out.Decisions, keptDecisions)
	h.incidents = latest(h.incidents, out.Incidents, keptIncidents)
}

// latest never changes earlier, which a published status may share.
func latest[T any](earlier, added []T, keep int) []T {
	if len(added) == 0 {
		return earlier
	}
	all := slices.Concat(earlier, added)
	return all[max(0, len(all)-keep):]
}

// publish gives the cluster's state to the API, and its problems to clients.
func (h *head) publish(now time.Time) {
	info := h.scheduler.Info()
	status := &spec.Status{
		Cluster: h.cluster.Name, Running: true, Address: h.keys.clientAddress, Revision: h.cluster.Revision(), Versions: info.Versions,
		RunningTasks: h.load.Running, WaitingTasks: h.load.Waiting,
		Pools: h.history.pools, Decisions: h.history.decisions, Incidents: h.history.incidents,
		Problems: slices.Concat(h.specs.problems, h.outdated, h.history.problems),
	}
	if h.Outdated != nil {
		status.Problems = append(status.Problems, h.Outdated()...)
	}
	for _, purpose := range slices.Sorted(maps.Keys(h.outages)) {
		outage := spec.Problem{Code: spec.BackendFailing, Message: fmt.Sprintf("%s fails: %v", purpose, h.outages[purpose].error)}
		status.Problems = append(status.Problems, outage.Rated(spec.Warning))
	}
	status.WorkerList = slices.Grow(status.WorkerList, len(h.load.Workers))
	for _, w := range h.load.Workers {
		status.Add(w.WorkerStatus)
		status.WorkerList = append(status.WorkerList, w.WorkerStatus)
	}
	h.board.post(status)
	h.recorder.TakeStatus(status)

	if warnings := clientWarnings(status, now); !reflect.DeepEqual(warnings, h.sent.warnings) {
		h.sent.warnings = warnings
		h.scheduler.Warn(warnings)
	}
}

func clientWarnings(status *spec.Status, now time.Time) engine.Warnings {
	warnings := engine.Warnings{Problems: map[string]string{}, Incidents: map[string]string{}}
	text := func(p spec.Problem) string { return fmt.Sprintf("Dask cluster %q: %v", status.Cluster, p) }
	for _, p := range status.Problems {
		if p.Severity != spec.Waiting || now.Sub(p.Since) >= waitingPatience {
			warnings.Problems[p.Summary()] = text(p)
		}
	}
	// Many replicas often fail together, so one incident of a kind stands for its minute.
	for _, p := range slices.Backward(status.Incidents) {
		warnings.Incidents[fmt.Sprint(p.Summary(), p.Since.Unix()/60)] = text(p)
	}
	return warnings
}

// board holds the latest status for the API.
type board struct {
	mu     sync.Mutex
	status *spec.Status
	// replaced is closed when there is a newer status.
	replaced chan struct{}
}

func newBoard() *board { return &board{status: &spec.Status{}, replaced: make(chan struct{})} }

func (b *board) post(status *spec.Status) {
	b.mu.Lock()
	defer b.mu.Unlock()
	status.Sequence = b.status.Sequence
	if reflect.DeepEqual(status, b.status) {
		return
	}
	status.Sequence++
	close(b.replaced)
	b.status, b.replaced = status, make(chan struct{})
}

func (b *board) read() (*spec.Status, <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.status, b.replaced
}
