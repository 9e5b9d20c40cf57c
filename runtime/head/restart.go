package head

import (
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/control"
)

// generation changes with each apply of the cluster, so a head that finds its
// own in memory follows one that no apply ended.
func (h *head) generation() string {
	return spec.Digest(h.cluster.Revision(), h.specs.cluster.AppliedAt)
}

func (h *head) noteUnplannedRestart() {
	if h.memory.Generation != h.generation() {
		return
	}
	incident := spec.Problem{
		Code: spec.HeadRestarted, Since: time.Now(), Message: "the head or its scheduler ended and was started again, without the tasks and data that it had",
	}
	if h.LastEnd != nil {
		incident.Message += ": " + h.LastEnd.Message
		if incident.LogTail = h.LastEnd.LogTail; h.LastEnd.Code == spec.OutOfMemory {
			incident.Mend = "Raise head_memory, and submit the work again."
		}
	}
	h.history.record(control.Output{Incidents: []spec.Problem{incident.Rated(spec.Warning)}}, h.Logger)
}

// noteUpgradeInPlace finds that the cluster's own interpreter is no longer what
// the scheduler imported. Only a restart mends that, so it is the cluster's drift.
func (h *head) noteUpgradeInPlace(incidents []spec.Problem) {
	for _, incident := range incidents {
		if pool := h.specs.pools[incident.Pool]; incident.Code == spec.VersionMismatch && pool != nil && !pool.HasOwnDask() && h.outdated == nil {
			h.outdated = []spec.Problem{spec.Problem{
				Code: spec.HeadOutdated, Since: incident.Since, Message: "the cluster's Python has changed since its head started: " + incident.Message,
			}.Rated(spec.Failure)}
		}
	}
}
