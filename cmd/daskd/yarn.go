//go:build unix

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/inside"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/head"
	"github.com/daskform/terraform-provider-dask/runtime/python"
	"github.com/daskform/terraform-provider-dask/runtime/replica"
)

// runYARNMaster finishes the application on a problem, which a new attempt would only
// meet again. On any other error it exits, and YARN starts one.
func runYARNMaster(ctx context.Context) error {
	ctx, master, err := inside.Register(ctx)
	if err != nil {
		return err
	}
	switch trial := master.Brief.Trial; {
	case master.Unfit != nil:
		err = master.Unfit
	case trial != nil:
		if _, err = python.Probe(ctx, *trial, os.Environ(), true); err == nil {
			return master.Finish(ctx, nil)
		}
	default:
		err = runYARNHeads(ctx, master)
	}
	problem, final := errors.AsType[spec.Problem](err)
	if !final {
		return err
	}
	fmt.Fprintln(os.Stderr, "Error:", problem.Message)
	return master.Finish(ctx, &problem)
}

func runYARNHeads(ctx context.Context, master *inside.Master) error {
	logger := newLogger("head")
	var lastEnd *spec.Problem
	for {
		scratch, err := master.Scratch()
		if err != nil {
			return err
		}
		term, seat, err := master.TakeSeat(ctx)
		if err != nil {
			return err
		}
		err = head.Run(term, head.Config{
			Store: seat, Seat: seat, Launcher: master.Launcher(),
			StartScheduler: schedulerIn(scratch), Logger: logger, LastEnd: lastEnd, Outdated: master.Outdated,
		})
		ousted := context.Cause(term)
		seat.Vacate(nil)
		_, cannotStart := errors.AsType[head.StartError](err)
		problem, schedulerEnded := errors.AsType[spec.Problem](err)
		switch {
		case errors.Is(ousted, inside.ErrNewTerm):
			lastEnd = nil
		case errors.Is(err, head.ErrAbandoned):
			return errors.Join(spec.Problem{Code: spec.ClusterMissing, Message: err.Error()}, master.Abandon(ctx))
		case ousted != nil || cannotStart || !schedulerEnded:
			return cmp.Or(ousted, err)
		default:
			lastEnd = &problem
		}
		logger.Warn("starting again", "cause", cmp.Or(ousted, err))
	}
}

func runYARNReplica(ctx context.Context) error {
	evicted, stop := untilTerminated(ctx)
	defer stop()
	container, err := inside.Join(ctx)
	if err != nil {
		return err
	}
	scratch, err := container.Scratch()
	if err != nil {
		return err
	}
	return runReplica(ctx, evicted, scratch, replica.Config{
		Launch: container.Launch, Unfit: container.Unfit, Host: container.Host, DialHead: container.DialHead,
	})
}
