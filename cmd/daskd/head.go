//go:build unix

package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/daskform/terraform-provider-dask/internal/backend/local"
	"github.com/daskform/terraform-provider-dask/runtime/head"
	"github.com/daskform/terraform-provider-dask/runtime/python"
)

func headCommand(folder *string) *cobra.Command {
	var supervise bool
	command := &cobra.Command{
		Use: "head", Short: "Run the scheduler, the control loop and the control API", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if supervise {
				return local.Folder(*folder).Supervise(command.Context(), newLogger("supervisor"))
			}
			return runHead(command.Context(), local.Folder(*folder))
		},
	}
	command.Flags().BoolVar(&supervise, "supervise", false, "run the head as a child, and restart it when it ends")
	return command
}

func runHead(ctx context.Context, folder local.Folder) error {
	seat, err := folder.TakeSeat()
	if err != nil {
		return err
	}
	launcher, err := folder.Launcher(ctx)
	if err != nil {
		return err
	}
	err = head.Run(ctx, head.Config{
		Store: folder.Store(), Seat: seat, Launcher: launcher,
		StartScheduler: python.ChildScheduler(folder.HeadScratch()), Logger: newLogger("head"),
	})
	if _, cannotStart := errors.AsType[head.StartError](err); cannotStart {
		return errors.Join(err, folder.RecordFailure(err))
	}
	if errors.Is(err, head.ErrAbandoned) {
		return errors.Join(err, folder.Destroy(ctx))
	}
	return err
}
