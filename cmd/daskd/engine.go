//go:build unix

package main

import (
	"context"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
	"github.com/daskform/terraform-provider-dask/runtime/python"
	"github.com/daskform/terraform-provider-dask/runtime/scheduler"
)

// schedulerIn runs the scheduler of a cluster's engine here, with a private folder.
func schedulerIn(dir string) engine.StartScheduler {
	return func(ctx context.Context, config engine.SchedulerConfig) (engine.Scheduler, error) {
		if config.Engine == spec.EngineGo {
			return scheduler.Starter(dir, newLogger("scheduler"))(ctx, config)
		}
		return python.ChildScheduler(dir)(ctx, config)
	}
}
