//go:build unix

package python

import (
	"context"
	"os"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
)

// ChildScheduler runs the scheduler as a child of this process, in a private folder.
func ChildScheduler(dir string) engine.StartScheduler {
	return func(ctx context.Context, config engine.SchedulerConfig) (engine.Scheduler, error) {
		source, err := Unpack(dir)
		if err != nil {
			return nil, err
		}
		p, err := source.Start(Command{
			Role: "engine", Python: config.Software.Python, Env: Environ(os.Environ(), config.Software.Env),
			Log: os.Stderr, LogPrefix: "[scheduler] ",
		})
		if err != nil {
			return nil, err
		}
		return AttachScheduler(ctx, p.Link, dir, config, func(cause error) error {
			return p.Explain("the scheduler", spec.SchedulerFailed, cause)
		})
	}
}
