//go:build unix

package main

import (
	"context"
	"errors"

	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/inside"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/head"
	"github.com/daskform/terraform-provider-dask/runtime/python"
	"github.com/daskform/terraform-provider-dask/runtime/replica"
)

func runKubernetesHead(ctx context.Context, cluster string) error {
	seat, err := inside.TakeSeat(ctx, cluster)
	if err != nil {
		return errors.Join(err, inside.RecordFailure(err))
	}
	launcher, err := seat.Launcher(ctx)
	if err != nil {
		return errors.Join(err, inside.RecordFailure(err))
	}
	logger := newLogger("head")
	var lastEnd *spec.Problem
	for {
		err := head.Run(ctx, head.Config{
			Store: seat.Store(), Seat: seat, Launcher: launcher,
			StartScheduler: python.RemoteScheduler(inside.AcceptScheduler), Logger: logger, LastEnd: lastEnd,
		})
		_, cannotStart := errors.AsType[head.StartError](err)
		problem, schedulerEnded := errors.AsType[spec.Problem](err)
		switch {
		case cannotStart:
			return errors.Join(err, inside.RecordFailure(err))
		case errors.Is(err, head.ErrAbandoned):
			return errors.Join(err, seat.Abandon(ctx))
		case !schedulerEnded:
			return err
		}
		lastEnd = &problem
		// The kubelet would make each restart of the container wait longer than the last.
		logger.Warn("starting again", "cause", err)
	}
}

func runSchedulerContainer() error {
	scratch, err := inside.PrepareScratch()
	for err == nil {
		if ended := python.Relay(inside.AwaitHead(), schedulerIn(scratch)); ended != nil {
			newLogger("scheduler").Warn("the head is gone", "error", ended)
		}
	}
	return err
}

func runKubernetesReplica(ctx context.Context) error {
	evicted, stop := untilTerminated(ctx)
	defer stop()
	pod, readErr := inside.ReadReplica()
	scratch, err := inside.PrepareScratch()
	if err := errors.Join(readErr, err); err != nil {
		return err
	}
	return runReplica(ctx, evicted, scratch, replica.Config{Launch: pod.Launch(), Host: pod.Host(), DialHead: pod.DialHead})
}
