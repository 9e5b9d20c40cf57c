//go:build unix

package python

import (
	"context"
	"errors"
	"net"

	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/control"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
)

// RemoteScheduler runs the scheduler in another container, where Relay serves the connection that connect returns.
func RemoteScheduler(connect func(context.Context) (net.Conn, error)) engine.StartScheduler {
	return func(ctx context.Context, config engine.SchedulerConfig) (engine.Scheduler, error) {
		conn, err := connect(ctx)
		if err != nil {
			return nil, err
		}
		link := NewLink(conn)
		defer context.AfterFunc(ctx, link.Close)()
		explain := func(cause error) error {
			link.Close()
			if _, reported := errors.AsType[spec.Problem](cause); reported {
				return cause
			}
			return spec.Problem{Code: spec.SchedulerFailed, Message: "the scheduler's container ended: " + cause.Error()}
		}
		var listening Message
		if err = link.Send("start", Fields{"config": config}); err == nil {
			listening, err = link.Expect()
		}
		if err != nil {
			return nil, explain(err)
		}
		return newScheduler(link, listening, config.Watch, explain), nil
	}
}

// order is anything that a head sends to Relay. Op says which fields are set.
type order struct {
	Op                  string
	Config              engine.SchedulerConfig
	Drains              []control.Drain
	Credentials         pki.Bundle
	Problems, Incidents map[string]string
}

// Relay runs one scheduler, of either engine, for the head at the other end of conn.
// Its last message is why the scheduler ended, which the head cannot see.
func Relay(conn net.Conn, start engine.StartScheduler) error {
	head := NewLink(conn)
	defer head.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	orders := make(chan order)
	go func() {
		defer close(orders)
		defer cancel()
		for next := (order{}); head.decoder.Decode(&next) == nil; next = (order{}) {
			orders <- next
		}
	}()

	first, open := <-orders
	if !open {
		return net.ErrClosed
	}
	announced := make(chan struct{})
	first.Config.Watch = func(activity engine.Activity) {
		<-announced
		_ = head.Send("activity", Fields{"activity": activity})
	}
	s, err := start(ctx, first.Config)
	if err == nil {
		go follow(s, orders)
		info := s.Info()
		_ = head.Send("listening", Fields{"address": info.Address, "port": info.Port, "pages_port": info.PagesPort, "versions": info.Versions})
		close(announced)
		// If the head has gone, follow ends this.
		for load := range s.Loads() {
			_ = head.Send("load", Fields{"load": load})
		}
		err = s.Err()
	}
	problem, ok := errors.AsType[spec.Problem](err)
	if !ok {
		problem = spec.Problem{Code: spec.SchedulerFailed, Message: err.Error()}
	}
	return head.Send("failed", Fields{"problem": problem})
}

func follow(s engine.Scheduler, orders <-chan order) {
	defer s.Close()
	for o := range orders {
		switch o.Op {
		case "drain":
			s.Drain(o.Drains)
		case "warn":
			s.Warn(engine.Warnings{Problems: o.Problems, Incidents: o.Incidents})
		case "renew":
			s.Renew(o.Credentials)
		}
	}
}
