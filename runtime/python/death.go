//go:build unix

package python

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// plannedEnds are the reasons with which a stock worker closes when it was asked to.
var plannedEnds = []string{
	"daskd-stop", "scheduler-remove-worker", "scheduler-close-worker", "scheduler-close",
	"worker-close", "worker-close-gracefully", "worker-lifetime-reached", "worker-heartbeat-missing",
}

// judgeStart says why a worker got no process, unless it was stopped first.
func (w *worker) judgeStart(cause error) *spec.Problem {
	if isClosed(w.stopping.Done()) {
		return nil
	}
	problem, reported := errors.AsType[spec.Problem](cause)
	if !reported {
		problem = spec.Problem{Code: spec.WorkerDied, Message: fmt.Sprintf("worker %s could not be started: %v", w.config.Name, cause)}
		problem = readLimits().blame(problem, cause.Error())
	}
	return &problem
}

// judge says why a worker's process ended, unless that was asked for.
func (w *worker) judge(p *Process, reason string, cause error) *spec.Problem {
	name := "worker " + w.config.Name
	problem := p.Explain(name, spec.WorkerDied, cause)
	registered := isClosed(w.registered)
	switch used := int64(w.killedAt.Load()); {
	case used > 0:
		problem.Code = spec.OutOfMemory
		problem.Message = fmt.Sprintf("%s was killed at %s of memory, with a limit of %s",
			name, spec.FormatBytes(used), spec.FormatBytes(w.config.MemoryLimit))
	case isClosed(w.stopping.Done()), registered && slices.Contains(plannedEnds, reason):
		return nil
	case registered && reason != "":
		problem.Message = fmt.Sprintf("%s closed itself: %s", name, reason)
	case !registered && problem.Code == spec.WorkerDied:
		problem.Message += " before it registered"
	}
	if !registered && problem.Code == spec.OutOfMemory {
		problem.Code = spec.MemoryTooSmall
		problem.Message += ", before it had started"
	}
	// What a worker printed says nothing of a kill from outside. A limit can also pass for a failed import.
	killed := reason == "" && p.child.status.Signal() == syscall.SIGKILL
	if !killed && (problem.Code == spec.WorkerDied || problem.Code == spec.DaskMissing) {
		problem = readLimits().blame(problem, p.output.lastLines(keptLines))
	}
	return &problem
}
