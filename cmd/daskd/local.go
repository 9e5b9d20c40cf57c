//go:build unix

package main

import (
	"context"
	"errors"

	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
	"github.com/daskform/terraform-provider-dask/internal/backend/local"
	"github.com/daskform/terraform-provider-dask/runtime/head"
	"github.com/daskform/terraform-provider-dask/runtime/replica"
)

func runLocalHead(ctx context.Context, cluster local.Folder) error {
	seat, err := cluster.TakeSeat()
	if err != nil {
		return err
	}
	launcher, err := cluster.Launcher(ctx)
	if err != nil {
		return err
	}
	return runFolderHead(ctx, cluster.Folder, head.Config{Store: cluster.Store(), Seat: seat, Launcher: launcher}, cluster.Destroy)
}

// runFolderHead runs a head under a supervisor, which reads in the folder whether to start another.
func runFolderHead(ctx context.Context, at folder.Folder, config head.Config, abandon func(context.Context) error) error {
	config.StartScheduler, config.Logger = schedulerIn(at.HeadScratch()), newLogger("head")
	err := head.Run(ctx, config)
	if _, cannotStart := errors.AsType[head.StartError](err); cannotStart {
		return errors.Join(err, at.RecordFailure(err))
	}
	if errors.Is(err, head.ErrAbandoned) {
		return errors.Join(err, abandon(ctx))
	}
	return err
}

func runLocalReplica(ctx context.Context, cluster local.Folder, name string) error {
	evicted, stop := untilTerminated(ctx)
	defer stop()
	host := cluster.JoinAsReplica()
	launch, err := cluster.ReadLaunch(name)
	if err != nil {
		return err
	}
	return runReplica(ctx, evicted, cluster.ReplicaDir(name), replica.Config{Launch: launch, Host: host, DialHead: cluster.DialHead})
}
