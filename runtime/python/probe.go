//go:build unix

package python

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Probe imports Dask in an interpreter, just as a worker would. With scheduler
// it also makes one that never listens, which reads most of the user's settings.
func Probe(ctx context.Context, software spec.Software, baseEnv []string, scheduler bool) (spec.Versions, error) {
	dir, err := os.MkdirTemp("", "dask-probe-")
	if err != nil {
		return spec.Versions{}, err
	}
	defer os.RemoveAll(dir)
	source, err := Unpack(dir)
	if err != nil {
		return spec.Versions{}, err
	}
	p, err := source.Start(Command{Role: "probe", Python: software.Python, Env: Environ(baseEnv, software.Env), Log: io.Discard})
	if err != nil {
		return spec.Versions{}, err
	}
	defer p.Close()
	defer p.Kill()
	defer context.AfterFunc(ctx, p.Kill)()
	versions, err := p.Greet(software.Config)
	if err == nil && scheduler {
		if err = p.Send("start", Fields{"directory": dir}); err == nil {
			_, err = p.Expect()
		}
	}
	if err != nil {
		return versions, cmp.Or[error](ctx.Err(), p.Explain(fmt.Sprintf("a trial of python = %q", software.Python), spec.SchedulerFailed, err))
	}
	return versions, nil
}
