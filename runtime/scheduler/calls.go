//go:build unix

package scheduler

import (
	"context"
	"errors"
	"maps"
	"net"
	"os"
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// call is one request, with the connection on which it came.
type call struct {
	wire.Value
	conn   *wire.Conn
	socket net.Conn
	hangUp func()
}

// handler answers a call with what wire.Builder.Any takes. It is not under the lock.
type handler func(call) (any, error)

func (s *server) allCalls() map[string]handler {
	calls := map[string]handler{
		"register-client":  s.serveClient,
		"register-worker":  s.serveWorker,
		"register_nanny":   greetNanny,
		"heartbeat_worker": s.locked(s.heartbeat),
		"unregister":       s.locked(s.unregister),
		"identity":         s.locked(s.identify),
		"gather":           s.gather,
		"scatter":          s.relayScatter,
		"ncores_running":   s.locked(s.beginDirectScatter),
		"update_data":      s.locked(s.endDirectScatter),
		"retry":            s.locked(s.retry),
		"broadcast":        s.broadcast,
		"proxy":            s.proxy,
		"restart":          s.restart,
		"restart_workers":  s.restartWorkers,
		"feed":             s.feed,
		"terminate":        s.terminate,
		"log_event":        s.locked(s.logEvent),
		"events":           s.locked(s.events),
	}
	maps.Copy(calls, s.lookupCalls())
	maps.Copy(calls, s.replicaCalls())
	maps.Copy(calls, s.diagnosticCalls())
	maps.Copy(calls, s.coordinationCalls())
	maps.Copy(calls, s.pluginCalls())
	maps.Copy(calls, s.shuffleCalls())
	addRefusals(calls)
	return calls
}

func (s *server) answer(op string, c call) (any, error) {
	if slices.Contains(s.dask.BlockedHandlers, op) {
		return nil, wire.Raise("ValueError", "The '%s' handler has been explicitly disallowed in Scheduler, possibly due to security concerns.", op)
	}
	if handle := s.calls[op]; handle != nil {
		return handle(c)
	}
	return nil, wire.Unsupported("The call " + op)
}

// locked runs a handler under the lock. Its answer may refer to state, since it is encoded there too.
func (s *server) locked(handle handler) handler {
	return func(c call) (any, error) {
		s.lock()
		defer s.unlock()
		answer, err := handle(c)
		return wire.Encode(answer), err
	}
}

// whileCallerWaits gives a context that ends if the caller hangs up. The handler must call done before it returns.
func (s *server) whileCallerWaits(c call) (ctx context.Context, done func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		if err := c.conn.AwaitInput(); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			cancel()
		}
	}()
	return ctx, func() {
		_ = c.conn.SetReadDeadline(time.Unix(1, 0))
		<-watched
		_ = c.conn.SetReadDeadline(time.Time{})
		cancel()
	}
}

// within ends a context after some seconds, or never if they are nil.
func within(ctx context.Context, seconds wire.Value) (context.Context, context.CancelFunc) {
	if seconds.IsNil() {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, seconds.Duration())
}

// or is the fallback if an argument was left out.
func or(argument wire.Value, fallback any) wire.Value {
	if argument.Exists() {
		return argument
	}
	return wire.Encode(fallback)
}
