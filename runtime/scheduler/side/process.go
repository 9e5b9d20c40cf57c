//go:build unix

package side

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/python"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

const (
	processName = "the scheduler's Python process"
	// closePatience is for the close of plugins and the teardown of preloads.
	closePatience = 2 * time.Second
	// growthPause keeps a machine that cannot start another process from trying all the time.
	growthPause = 5 * time.Second
)

// process is one side process.
type process struct {
	*python.Process
	conn *wire.Conn
	// dir is its local_directory.
	dir string

	// These are under the pool's lock.
	busy   bool
	expiry *time.Timer

	// These belong to the caller that has it.
	primary, broken bool
	// plugins is how many of the pool's it has seen.
	plugins int
}

// launch starts a process. The first of a pool also checks Dask's release, and fills in hello.
func (p *Pool) launch(ctx context.Context, hello *Hello) (*process, error) {
	c := p.config
	dir, err := os.MkdirTemp(c.Dir, "side-")
	if err != nil {
		return nil, err
	}
	proc := &process{dir: dir}
	proc.Process, err = p.source.Start(python.Command{
		Role: "side", Python: c.Software.Python, Env: python.Environ(os.Environ(), c.Software.Env), Log: c.Log, LogPrefix: "[scheduler] ",
	})
	if err != nil {
		_ = os.Remove(dir) // it is empty
		return nil, err
	}
	defer context.AfterFunc(ctx, proc.Kill)()
	if err := proc.greet(c, hello); err != nil {
		defer proc.stop(false)
		if _, raised := errors.AsType[wire.Remote](err); raised {
			err = spec.Problem{Code: spec.SchedulerFailed, Message: "the scheduler cannot start: " + err.Error()}
		}
		return nil, cmp.Or[error](ctx.Err(), proc.Explain(processName, spec.SchedulerFailed, err))
	}
	return proc, nil
}

func (proc *process) greet(c Config, hello *Hello) error {
	versions, err := proc.Greet(c.Software.Config)
	if err != nil {
		return err
	}
	if err := proc.Send("start", python.Fields{
		"directory": proc.dir, "address": c.Address, "id": c.ID, "first": hello != nil,
		"configured": slices.Collect(maps.Keys(c.Software.Config)),
	}); err != nil {
		return err
	}
	if _, err := proc.Expect(); err != nil {
		return err
	}
	socket, err := proc.Socket()
	if err != nil {
		return err
	}
	proc.conn = wire.NewConn(socket)
	if hello == nil {
		return nil
	}
	reply, err := proc.conn.Call(wire.Map{"op": "hello"})
	*hello = readHello(versions, reply)
	return err
}

// grow adds a process to the pool.
func (p *Pool) grow() {
	proc, err := p.launch(p.life, nil)
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err == nil:
		p.adopt(proc)
		if p.life.Err() != nil {
			p.retire(proc)
		}
	case p.life.Err() != nil:
	case len(p.processes) == 0:
		p.failWaiters(wire.Raise("RuntimeError", "%s could not be started again: %v", processName, err))
	default:
		p.mu.Unlock()
		p.logf("Another Python process could not be started: %v", err)
		select {
		case <-time.After(growthPause):
		case <-p.life.Done():
		}
		p.mu.Lock()
	}
	p.starting = false
	p.serve()
}

func (p *Pool) logf(format string, args ...any) {
	_, _ = fmt.Fprintf(p.config.Log, "[scheduler] "+format+"\n", args...)
}

// stop ends the process. One that is idle first runs users' hooks for that.
func (proc *process) stop(idle bool) {
	if idle {
		deadline := time.AfterFunc(closePatience, proc.Kill)
		_, _ = proc.conn.Call(wire.Map{"op": "close"}) // Python logs what fails
		deadline.Stop()
	}
	proc.Kill()
	proc.Close()
	_ = os.RemoveAll(proc.dir) // whoever owns the pool's folder removes what is left
}

// died explains the error that broke the connection, in the middle of some work.
func (proc *process) died(work string, cause error) error {
	proc.broken = true
	problem := proc.Explain(processName, spec.SchedulerFailed, cause)
	message := fmt.Sprintf("%s while it %s", problem.Message, work)
	if problem.LogTail != "" {
		message += ". Its last output was:\n" + problem.LogTail
	}
	return wire.Raise("RuntimeError", "%s", message)
}

// call returns a wire.Remote for what Python raised, and a wire.Exception for its death.
func (proc *process) call(request wire.Value) (wire.Value, error) {
	reply, err := proc.conn.Call(request)
	if _, raised := errors.AsType[wire.Remote](err); err != nil && !raised {
		err = proc.died("ran "+request.Get("op").Text(), err)
	}
	return reply, err
}
