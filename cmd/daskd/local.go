//go:build unix

package main

import (
	"context"
	"errors"

	"github.com/daskform/terraform-provider-dask/internal/backend/local"
	"github.com/daskform/terraform-provider-dask/runtime/head"
	"github.com/daskform/terraform-provider-dask/runtime/python"
	"github.com/daskform/terraform-provider-dask/runtime/replica"
)

func runLocalHead(ctx context.Context, folder local.Folder) error {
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

func localReplica(folder local.Folder, name string) (replica.Config, string, error) {
	host := folder.JoinAsReplica()
	launch, err := folder.ReadLaunch(name)
	return replica.Config{Launch: launch, Host: host, DialHead: folder.DialHead}, folder.ReplicaScratch(name), err
}
