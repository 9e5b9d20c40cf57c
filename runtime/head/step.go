package head

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/control"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
)

const listing = "listing replicas"

// sent is the state that the scheduler was last given.
type sent struct {
	drains   []control.Drain
	warnings engine.Warnings
}

func (h *head) relist(ctx context.Context) {
	listed, err := h.Launcher.List(ctx)
	if h.attempt(listing, err) {
		h.listed = listed
	}
}

// step runs the control loop once, does what it says, and returns when it wants to run again.
func (h *head) step(ctx context.Context) time.Time {
	now := time.Now()
	if h.outages[listing] != nil {
		// An old list would make replicas look gone, or have them started twice.
		h.publish(now)
		return time.Time{}
	}
	out := h.controller.Step(control.Input{Now: now, Pools: h.specs.wanted, Replicas: h.roster.join(h.listed, h.load.Workers), Load: h.load})
	// These tell of the time since the observation before, so they count once.
	h.load.Losses = nil
	for i := range h.load.Workers {
		h.load.Workers[i].Active = false
	}
	h.addLogTails(ctx, &out)
	h.history.record(out, h.Logger)
	h.noteUpgradeInPlace(out.Incidents)

	for _, r := range h.listed {
		h.roster.order(r.Name, out.Orders[r.Name], h.specs.timeouts[r.Pool])
	}
	if !reflect.DeepEqual(out.Drains, h.sent.drains) {
		h.sent.drains = out.Drains
		h.scheduler.Drain(out.Drains)
	}
	h.attemptIf(len(out.Start) > 0, "starting replicas", func() error { return h.launch(ctx, out.Start) })
	h.attemptIf(len(out.Cancel) > 0, "cancelling replicas", func() error { return h.Launcher.Cancel(ctx, out.Cancel) })
	h.roster.forget(out.Forget)
	h.attemptIf(len(out.Forget) > 0, "cleaning up after replicas", func() error { return h.Launcher.Forget(ctx, out.Forget) })
	if len(out.Start)+len(out.Cancel)+len(out.Forget) > 0 {
		h.relist(ctx)
	}
	h.attempt("saving sizes", h.memory.save(ctx, h.Store, h.controller.Saved(), h.generation()))
	h.publish(now)
	return out.Wake
}

func (h *head) launch(ctx context.Context, starts []control.Start) error {
	launches := make([]backend.Launch, len(starts))
	for i, start := range starts {
		credentials, err := h.keys.issue(pki.Replica, start.Replica)
		if err != nil {
			return err
		}
		pool := h.specs.pools[start.Pool]
		wanted := slices.IndexFunc(h.specs.wanted, func(p control.Pool) bool { return p.Name == start.Pool })
		launches[i] = backend.Launch{
			Name: start.Replica, Cluster: h.cluster, Pool: *pool, Revision: h.specs.wanted[wanted].Revision, Credentials: credentials,
		}
		h.roster.order(start.Replica, 0, h.specs.timeouts[start.Pool])
	}
	return h.Launcher.Start(ctx, launches)
}

// addLogTails completes the problems of replicas that hang, and so have said nothing of themselves.
func (h *head) addLogTails(ctx context.Context, out *control.Output) {
	for i := range out.Incidents {
		if incident := &out.Incidents[i]; incident.Code == spec.StartTimedOut {
			incident.LogTail = h.Launcher.Tail(ctx, incident.Replica)
		}
	}
	for i := range out.Problems {
		if problem := &out.Problems[i]; problem.Code == spec.StartTimedOut {
			for _, incident := range slices.Concat(h.history.incidents, out.Incidents) {
				if incident.Replica == problem.Replica && incident.Code == problem.Code {
					problem.LogTail = incident.LogTail
				}
			}
		}
	}
}
