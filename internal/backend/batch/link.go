package batch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/agent"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/jobscript"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/shell"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

const sshRest = 15 * time.Second

// errAbsent means that state_dir can be read, and has no such cluster.
var errAbsent = fmt.Errorf("the cluster's folder is %w", backend.ErrNotFound)

// link is the way to one cluster's agent. It connects when it is needed.
type link struct {
	site    *site
	cluster string

	// turn is held while the fields below are used.
	turn   wait.Turn
	client *agent.Client
	// delivered is the runtime that client runs, if this link brought it.
	delivered backend.Runtime
	// refusal is why ssh failed, and is the answer until refusedUntil.
	refusal      error
	refusedUntil time.Time
}

// openSSH rests after a failure, since sites ban an address that keeps failing to log in.
func (l *link) openSSH(ctx context.Context) (*shell.Shell, error) {
	if time.Now().Before(l.refusedUntil) {
		return nil, l.refusal
	}
	opened, err := l.site.ssh.Open(ctx)
	if err != nil && ctx.Err() == nil {
		l.refusal, l.refusedUntil = err, time.Now().Add(sshRest)
	}
	return opened, err
}

// connect opens a shell, lets arrange get the folder ready, and starts the agent.
// An earlier one finishes its calls, and then idles out.
func (l *link) connect(ctx context.Context, arrange func(*visit) error) error {
	v, err := l.visit(ctx)
	if err != nil {
		return err
	}
	if err = arrange(v); err == nil {
		err = v.startAgent(ctx)
	}
	if err != nil {
		return errors.Join(err, v.Close())
	}
	l.client, err = agent.NewClient(v.Shell)
	l.delivered = v.delivered
	return err
}

// call tries again once if the connection has broken. That is safe even for a
// write that was made, which then meets its own version as a conflict.
func (l *link) call(ctx context.Context, request agent.Request, logs io.Writer) (reply agent.Reply, conn net.Conn, err error) {
	var client *agent.Client
	for range 2 {
		err = l.turn.Do(ctx, func() (err error) {
			if l.client == client || l.client.IsClosed() {
				err = l.connect(ctx, func(v *visit) error { return v.find(ctx) })
			}
			client = l.client
			return err
		})
		if err != nil {
			break
		}
		if reply, conn, err = client.Call(ctx, request, logs); !errors.Is(err, agent.ErrBroken) {
			break
		}
	}
	return reply, conn, err
}

// do is call for all but a dial.
func (l *link) do(ctx context.Context, request agent.Request, logs io.Writer) (agent.Reply, error) {
	reply, conn, err := l.call(ctx, request, logs)
	if err == nil {
		_ = conn.Close()
	}
	return reply, err
}

// create makes the cluster's folder with a daskd in it, unless it has one.
func (l *link) create(ctx context.Context) error {
	return l.turn.Do(ctx, func() error { return l.connect(ctx, func(v *visit) error { return v.create(ctx) }) })
}

// switchTo makes a runtime the cluster's, and its agent.
func (l *link) switchTo(ctx context.Context, runtime backend.Runtime) error {
	return l.turn.Do(ctx, func() error {
		if l.delivered == runtime {
			return nil
		}
		return l.connect(ctx, func(v *visit) error { return v.deliver(ctx, runtime) })
	})
}

// remove ends the agent, and removes what it could not.
func (l *link) remove(ctx context.Context) error {
	return l.turn.Do(ctx, func() error {
		if l.delivered = (backend.Runtime{}); l.client != nil {
			l.client.Close()
		}
		v, err := l.visit(ctx)
		if err != nil {
			return err
		}
		defer v.Close()
		_, err = v.Run(ctx, jobscript.Removal)
		return err
	})
}
