package head

import (
	"reflect"
	"sync"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/api"
	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
	"github.com/daskform/terraform-provider-dask/runtime/control"
)

// roster passes reports from replicas to the control loop, and orders back.
type roster struct {
	epoch string
	// changed signals a report with news.
	changed chan struct{}

	mu      sync.Mutex
	entries map[string]*entry
}

type entry struct {
	orders api.Orders
	// reordered is closed when orders change.
	reordered chan struct{}

	report     api.Report
	inTouch    bool
	deathsSeen int
}

// timeouts are the part of a replica's orders that its pool sets.
type timeouts struct{ death, drain time.Duration }

func newRoster(epoch string) *roster {
	return &roster{epoch: epoch, changed: make(chan struct{}, 1), entries: map[string]*entry{}}
}

// order sets a replica's orders, and admits it if it is new. pool may be nil.
func (r *roster) order(name string, order control.Order, pool *timeouts) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.entries[name]
	if e == nil {
		e = &entry{reordered: make(chan struct{})}
		e.orders.DeathTimeout, e.orders.DrainTimeout = spec.DefaultDeathTimeout.Value(), spec.DefaultDrainTimeout.Value()
		r.entries[name] = e
	}
	orders := e.orders
	orders.Epoch, orders.Hold, orders.Stop = r.epoch, order == control.Hold, order == control.Stop
	if pool != nil {
		orders.DeathTimeout, orders.DrainTimeout = pool.death, pool.drain
	}
	if orders != e.orders {
		close(e.reordered)
		e.orders, e.reordered = orders, make(chan struct{})
	}
}

func (r *roster) forget(names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range names {
		delete(r.entries, name)
	}
}

// receive takes a report, and returns the replica's orders and a channel that
// closes when they change. The channel is nil for a replica that is not listed.
func (r *roster) receive(name string, report api.Report) (api.Orders, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.entries[name]
	if e == nil {
		return api.Orders{}, nil
	}
	if report.Orders.Epoch != r.epoch {
		// Workers that died with an earlier head are no news.
		report.Deaths, report.DeathCount, report.CrashLoop = nil, 0, nil
	}
	if report.Sequence > e.report.Sequence {
		earlier := e.report
		earlier.Sequence, earlier.Renew, earlier.Orders = report.Sequence, report.Renew, report.Orders
		if !e.inTouch || !reflect.DeepEqual(earlier, report) {
			wait.Signal(r.changed)
		}
		e.report, e.inTouch = report, true
	}
	return e.orders, e.reordered
}

// lastWord returns a replica's latest report, and whether it was told to stop.
func (r *roster) lastWord(name string) (report api.Report, stopped bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.entries[name]; e != nil {
		return e.report, e.orders.Stop
	}
	return report, false
}

// join adds to the backend's word on each replica what it has said of itself.
// Each death is given once.
func (r *roster) join(listed []backend.Replica, workers []control.Worker) []control.Replica {
	registered := make(map[string]bool, len(workers))
	for _, w := range workers {
		registered[w.Replica] = true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	replicas := make([]control.Replica, len(listed))
	for i, l := range listed {
		joined := control.Replica{
			Name: l.Name, Pool: l.Pool, Revision: l.Revision, Processes: l.Processes,
			Phase: l.Phase, Reason: l.Reason, LogTail: l.LogTail, Failure: l.Failure, Killed: l.Killed,
			Evicted: l.Evicted, Grace: l.Grace, Deadline: l.Deadline,
		}
		if e := r.entries[l.Name]; e != nil {
			joined.InTouch, joined.Evicted = e.inTouch, l.Evicted || e.report.Evicted
			unseen := min(max(0, e.report.DeathCount-e.deathsSeen), len(e.report.Deaths))
			joined.Deaths, e.deathsSeen = e.report.Deaths[len(e.report.Deaths)-unseen:], e.report.DeathCount
			if e.inTouch && l.Phase == spec.Queued {
				// The backend's word lags behind the replica's own.
				joined.Phase, joined.Reason, joined.Failure = spec.Running, "", nil
			}
			if e.orders.Stop && registered[l.Name] {
				// What its stop cost comes with the observation that drops its workers, and apply must wait for that.
				joined.Phase = spec.Running
			}
			if joined.Phase == spec.Running {
				joined.Failure = e.report.CrashLoop
			} else if e.report.Fatal != nil {
				joined.Failure = e.report.Fatal
			}
		}
		replicas[i] = joined
	}
	return replicas
}
