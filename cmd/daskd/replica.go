//go:build unix

package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/daskform/terraform-provider-dask/internal/backend/local"
	"github.com/daskform/terraform-provider-dask/runtime/python"
	"github.com/daskform/terraform-provider-dask/runtime/replica"
)

func replicaCommand(folder *string) *cobra.Command {
	return &cobra.Command{
		Use: "replica NAME", Short: "Run and supervise the workers of one replica", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return runReplica(command.Context(), local.Folder(*folder), args[0])
		},
	}
}

func runReplica(ctx context.Context, folder local.Folder, name string) error {
	evicted, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	host := folder.JoinAsReplica()
	launch, err := folder.ReadLaunch(name)
	if err != nil {
		return err
	}
	startWorker, err := python.Workers(folder.ReplicaScratch(name))
	if err != nil {
		return err
	}
	return replica.Run(ctx, replica.Config{
		Launch: launch, Host: host, DialHead: folder.DialHead, Evicted: evicted.Done(),
		StartWorker: startWorker, Logger: newLogger("replica"), WorkerLog: os.Stderr,
	})
}
