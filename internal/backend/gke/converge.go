package gke

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	"github.com/daskform/terraform-provider-dask/internal/progress"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

const (
	// longestWait bounds a caller that sets no deadline.
	longestWait = time.Hour
	// maxUnclearFailures bounds the tries after failures that may or may not pass.
	maxUnclearFailures = 6
)

// planner returns the next step for a cluster as it is now, or nil if none is left.
type planner func(*containerpb.Cluster, doneSteps) (*step, error)

// converge takes steps until none is left. It reads the cluster before each try,
// so a call that took effect although it seemed to fail is not repeated.
func (h *Host) converge(ctx context.Context, next planner) error {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, longestWait)
		defer cancel()
	}
	done, pause, unclearFailures := doneSteps{}, h.newBackoff(), 0
	var lastCause error
	waiting := progress.For("GKE")
	defer waiting.End()
	for {
		finished, err := h.advance(ctx, next, done, waiting)
		_, mustWait := errors.AsType[waitError](err)
		switch {
		case finished:
			return nil
		case err == nil:
			pause, lastCause = h.newBackoff(), nil
			continue
		case ctx.Err() != nil && lastCause != nil && !errors.Is(err, errStillRunning):
			return fmt.Errorf("%w: %w", lastCause, ctx.Err())
		case ctx.Err() != nil:
			return err
		case mustWait || busy(err):
		case (outage(err) || outdated(err)) && unclearFailures < maxUnclearFailures:
			unclearFailures++
		default:
			return err
		}
		waiting.Note("%v", err)
		lastCause = err
		if err := pause.wait(ctx); err != nil {
			return fmt.Errorf("%w: %w", lastCause, err)
		}
	}
}

// waitError says what must end before the next step.
type waitError string

func (w waitError) Error() string { return string(w) }

var errStillRunning = errors.New("GKE goes on with it")

// advance takes at most one step.
func (h *Host) advance(ctx context.Context, next planner, done doneSteps, waiting *progress.Wait) (finished bool, err error) {
	cluster, err := h.cluster(ctx, 0)
	if err != nil {
		return false, err
	}
	step, err := next(cluster, done)
	switch {
	case err != nil:
		return false, err
	case step == nil:
		return true, nil
	case step.start == nil:
		return false, waitError(step.action)
	case done[step.action]:
		return false, fmt.Errorf("%s had no effect, although GKE reported success; check whether something else manages it", step.action)
	}
	waiting.Note("%s", step.action)
	if err := h.run(ctx, step); err != nil {
		return false, fmt.Errorf("%s: %w", step.action, err)
	}
	done[step.action] = true
	return false, nil
}

// run starts a step's operation and waits for its end.
func (h *Host) run(ctx context.Context, step *step) error {
	if err := h.changing.Take(ctx); err != nil {
		return fmt.Errorf("waiting for the change to another node pool: %w", err)
	}
	defer h.changing.Release()
	operation, err := call(ctx, step.start)
	if err != nil {
		return err
	}
	name := operation.GetName()
	request := &containerpb.GetOperationRequest{Name: h.config.locationPath() + "/operations/" + name}
	for pause := h.newBackoff(); operation.GetStatus() != containerpb.Operation_DONE; {
		if err := pause.wait(ctx); err != nil {
			return fmt.Errorf("%s has not ended, and %w: %w", name, errStillRunning, err)
		}
		operation, err = call(ctx, func(ctx context.Context) (*containerpb.Operation, error) { return h.api.GetOperation(ctx, request) })
		if err != nil && ctx.Err() == nil && !outage(err) && !busy(err) {
			return fmt.Errorf("following %s: %w", name, err)
		}
	}
	cause := cmp.Or(operation.GetError().GetMessage(), operation.GetStatusMessage()) //nolint:staticcheck // Some failures set only this.
	if cause != "" || operation.GetError().GetCode() != 0 {
		return fmt.Errorf("%s failed: %s", name, cmp.Or(cause, operation.GetError().String()))
	}
	return nil
}

func call(ctx context.Context, do func(context.Context) (*containerpb.Operation, error)) (*containerpb.Operation, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	operation, err := do(ctx)
	return operation, explain(err)
}

type backoff struct{ next, longest time.Duration }

func (h *Host) newBackoff() *backoff { return &backoff{next: h.firstPause, longest: 20 * h.firstPause} }

func (b *backoff) wait(ctx context.Context) error {
	if !wait.For(ctx, b.next) {
		return ctx.Err()
	}
	b.next = min(2*b.next, b.longest)
	return nil
}
