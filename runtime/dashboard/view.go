package dashboard

import (
	"cmp"
	"slices"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// A view has the same bounded size for any cluster.
const (
	shownWorkers, shownReplicas    = 200, 200
	shownSizes                     = 6000
	shownDecisions, shownIncidents = 50, 10
)

// view is all that a page shows, apart from tracebacks and logs.
type view struct {
	Now     float64       `json:"now"`
	Cluster string        `json:"cluster"`
	Address string        `json:"address"`
	Version spec.Versions `json:"versions"`
	spec.Capacity
	RunningTasks int  `json:"running_tasks"`
	WaitingTasks int  `json:"waiting_tasks"`
	Clients      int  `json:"clients"`
	DaskPages    bool `json:"dask_pages"`

	Problems   []spec.Problem  `json:"problems"`
	Incidents  []spec.Problem  `json:"incidents"`
	Decisions  []spec.Decision `json:"decisions"`
	Pools      []poolView      `json:"pools"`
	Replicas   []string        `json:"replicas"`
	WorkerList []workerView    `json:"worker_list"`
	Usage      []usage         `json:"usage"`
	Progress   progressView    `json:"progress"`
	Failures   []failure       `json:"failures"`
	Stream     streamView      `json:"stream"`
}

type poolView struct {
	Name   string   `json:"name"`
	Sizing string   `json:"sizing"`
	Hours  float64  `json:"replica_hours"`
	Sizes  []sizeAt `json:"sizes"`
}

type workerView struct {
	spec.WorkerStatus
	Tasks   int     `json:"tasks"`
	CPU     float64 `json:"cpu"`
	Managed int64   `json:"managed"`
	Spilled int64   `json:"spilled"`
}

// window is a part of the task stream: from and to, or the last seconds, or with neither the latest burst.
type window struct{ from, to, seconds float64 }

func (r *Recorder) view(w window) view {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, status := r.now(), r.status
	v := view{
		Now: now, Cluster: status.Cluster, Address: status.Address, Version: status.Versions, Capacity: status.Capacity,
		RunningTasks: status.RunningTasks, WaitingTasks: status.WaitingTasks, Clients: r.clients,
		Problems: status.Problems, Incidents: last(status.Incidents, shownIncidents), Decisions: last(status.Decisions, shownDecisions),
		WorkerList: fullest(r.workerViews()), Usage: slices.Clone(r.usage), Failures: r.failures.headlines(), Progress: r.kinds.view(),
	}
	for _, p := range status.Pools {
		history := r.pools[p.Name]
		v.Pools = append(v.Pools, poolView{p.Name, p.Sizing, history.hoursAt(now), slices.Clone(last(history.sizes, 1+shownSizes/len(status.Pools)))})
		for _, replica := range last(p.Replicas, 1+shownReplicas/len(status.Pools)) {
			v.Replicas = append(v.Replicas, replica.Name)
		}
	}
	if w.seconds > 0 {
		w.from, w.to = now-w.seconds, now
	} else if w.to <= w.from {
		w.from, w.to = r.stream.latestBurst(now)
	}
	v.Stream = r.stream.view(w.from, w.to)
	return v
}

func (r *Recorder) workerViews() []workerView {
	views := make([]workerView, len(r.status.WorkerList))
	for i, status := range r.status.WorkerList {
		activity := r.workers[status.Name]
		// The two come from different heartbeats.
		views[i] = workerView{status, activity.Tasks, activity.CPU, max(0, min(activity.Managed, status.MemoryUsed)), activity.Spilled}
	}
	return views
}

// fullest keeps the workers that are nearest to their limit, in the order of their names.
func fullest(workers []workerView) []workerView {
	share := func(w workerView) float64 { return float64(w.MemoryUsed) / float64(max(1, w.MemoryLimit)) }
	slices.SortFunc(workers, func(a, b workerView) int { return cmp.Compare(share(b), share(a)) })
	workers = workers[:min(len(workers), shownWorkers)]
	slices.SortFunc(workers, func(a, b workerView) int { return cmp.Compare(a.Name, b.Name) })
	return workers
}
