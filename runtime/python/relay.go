//go:build unix

package python

import (
	"context"
	"encoding/json"
	"errors"
	"net"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
)

// RemoteScheduler runs the scheduler in another container, where Relay serves
// the connection that connect returns. dir is a private folder there.
func RemoteScheduler(connect func(context.Context) (net.Conn, error), dir string) engine.StartScheduler {
	return func(ctx context.Context, config engine.SchedulerConfig) (engine.Scheduler, error) {
		conn, err := connect(ctx)
		if err != nil {
			return nil, err
		}
		link := NewLink(conn)
		explain := func(cause error) error {
			link.Close()
			if _, reported := errors.AsType[spec.Problem](cause); reported {
				return cause
			}
			return spec.Problem{Code: spec.SchedulerFailed, Message: "the scheduler's container ended: " + cause.Error()}
		}
		if err := json.NewEncoder(conn).Encode(config.Software); err != nil {
			return nil, explain(err)
		}
		return attachScheduler(ctx, link, dir, config, explain)
	}
}

// Relay runs one scheduler for the head at the other end of conn, and passes
// messages between the two. Its last is why the scheduler ended, which the head cannot see.
func Relay(conn net.Conn, dir string) error {
	head := NewLink(conn)
	defer head.Close()
	var software spec.Software
	if err := head.decoder.Decode(&software); err != nil {
		return err
	}
	p, err := startScheduler(dir, software)
	if err != nil {
		problem, ok := errors.AsType[spec.Problem](err)
		if !ok {
			problem = spec.Problem{Code: spec.SchedulerFailed, Message: err.Error()}
		}
		return head.Send("failed", Fields{"problem": problem})
	}
	go func() {
		defer p.Kill()
		toPython := json.NewEncoder(p.conn)
		for {
			var message json.RawMessage
			if head.decoder.Decode(&message) != nil || toPython.Encode(message) != nil {
				return
			}
		}
	}()
	toHead := json.NewEncoder(conn)
	for {
		message, err := p.Expect()
		if err == nil {
			err = toHead.Encode(message)
		}
		if err != nil {
			return head.Send("failed", Fields{"problem": explainScheduler(p, err)})
		}
	}
}
