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
		p, err := startScheduler(dir, config.Software)
		if err != nil {
			return nil, err
		}
		return attachScheduler(ctx, p.Link, dir, config, func(cause error) error { return explainScheduler(p, cause) })
	}
}

func startScheduler(dir string, software spec.Software) (*Process, error) {
	source, err := Unpack(dir)
	if err != nil {
		return nil, err
	}
	return source.Start(Command{
		Role: "engine", Python: software.Python, Env: Environ(os.Environ(), software.Env), Log: os.Stderr, LogPrefix: "[scheduler] ",
	})
}

func explainScheduler(p *Process, cause error) spec.Problem {
	return p.Explain("the scheduler", spec.SchedulerFailed, cause)
}
