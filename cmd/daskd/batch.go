//go:build unix

package main

import (
	"context"
	"errors"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/daskform/terraform-provider-dask/internal/backend/batch/inside"
	"github.com/daskform/terraform-provider-dask/runtime/head"
	"github.com/daskform/terraform-provider-dask/runtime/python"
	"github.com/daskform/terraform-provider-dask/runtime/replica"
)

// untilJobEnds takes each signal with which one batch system or another announces a job's end.
func untilJobEnds(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT, syscall.SIGUSR1, syscall.SIGUSR2)
}

func agentCommand() *cobra.Command {
	var at string
	command := &cobra.Command{
		Use: "agent", Short: "On a login node, answer the provider or daskctl over standard input and output", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			cluster, err := inside.At(at)
			if err != nil {
				return err
			}
			return cluster.ServeAgent(command.Context())
		},
	}
	command.Flags().StringVar(&at, "batch", "", batchUsage)
	return command
}

func trialCommand() *cobra.Command {
	return &cobra.Command{
		Use: "trial FOLDER", Short: "On a login node, try a head's Python for the agent", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return inside.Trial(command.Context(), args[0]) },
	}
}

func runBatchHead(ctx context.Context, at string, role headRole) error {
	cluster, err := inside.At(at)
	if err != nil {
		return err
	}
	if role.supervise {
		ctx, stop := untilJobEnds(ctx)
		defer stop()
		return cluster.KeepHead(ctx, newLogger("supervisor"), role.token, role.job)
	}
	seat, err := cluster.TakeSeat(role.token)
	if err != nil {
		return errors.Join(err, cluster.RecordFailure(err))
	}
	launcher, err := cluster.Launcher(ctx, seat.Spec, seat.Leased)
	if err != nil {
		return err
	}
	return runFolderHead(ctx, cluster.Folder, head.Config{Store: cluster.Store(), Seat: seat, Launcher: launcher, HasWalltimes: true}, launcher.Abandon)
}

func runBatchReplica(ctx context.Context, at, name string) error {
	cluster, err := inside.At(at)
	if err != nil {
		return err
	}
	evicted, stop := untilJobEnds(ctx)
	defer stop()
	job, err := cluster.Join(ctx, name)
	if err != nil {
		return err
	}
	if job.Scratch != "" {
		defer func() { _ = python.RemoveScratch(job.Scratch) }() // the head tries again, where it can see the folder
	}
	return runReplica(ctx, evicted, job.Scratch, replica.Config{
		Launch: job.Launch, Unfit: job.Unfit, Host: job.Host, Ports: job.Launch.Pool.OnBatch().PortRange.Value(),
		SharesSignals: true, DialHead: cluster.DialHead,
	})
}
