//go:build unix

package scheduler

import (
	"context"
	"crypto/tls"
	"errors"
	"sync"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/side"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// keptConnections is how many idle connections stay open to one worker.
const keptConnections = 4

// dialer makes calls to workers and their nannies. It has its own lock.
type dialer struct {
	config *tls.Config
	dask   *side.Hello

	mu   sync.Mutex
	idle map[string][]*wire.Conn
}

func newDialer(config *tls.Config, dask *side.Hello) *dialer {
	return &dialer{config: config, dask: dask, idle: map[string][]*wire.Conn{}}
}

// unreachable is a failure of the connection, and not of the call.
type unreachable struct{ wire.Exception }

func (u unreachable) Unwrap() error { return u.Exception }

func isUnreachable(err error) bool {
	_, is := errors.AsType[unreachable](err)
	return is
}

// use lends a connection, which is cut if ctx ends. Any error but a wire.Remote is unreachable.
func (d *dialer) use(ctx context.Context, address string, keep bool, talk func(*wire.Conn) error) error {
	conn, err := d.connect(ctx, address)
	if err == nil {
		uncut := context.AfterFunc(ctx, conn.HangUp)
		err = talk(conn)
		if !uncut() || err != nil || !keep || !d.keep(ctx, address, conn) {
			conn.HangUp()
		}
	}
	if _, remote := errors.AsType[wire.Remote](err); err == nil || remote {
		return err
	}
	return unreachable{wire.Raise("distributed.comm.core.CommClosedError", "the scheduler could not reach %s: %v", address, err)}
}

func (d *dialer) connect(ctx context.Context, address string) (*wire.Conn, error) {
	if conn := d.take(address); conn != nil {
		return conn, nil
	}
	return wire.Dial(ctx, address, d.config, wire.Timeouts{Connect: d.dask.ConnectTimeout, TCP: d.dask.TCPTimeout})
}

func (d *dialer) take(address string) (conn *wire.Conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if idle := d.idle[address]; len(idle) > 0 {
		conn, d.idle[address] = idle[len(idle)-1], idle[:len(idle)-1]
	}
	return conn
}

func (d *dialer) keep(ctx context.Context, address string, conn *wire.Conn) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if ctx.Err() != nil || len(d.idle[address]) >= keptConnections {
		return false
	}
	d.idle[address] = append(d.idle[address], conn)
	return true
}

// forget closes the idle connections to a worker that has gone.
func (d *dialer) forget(address string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, conn := range d.idle[address] {
		conn.HangUp()
	}
	delete(d.idle, address)
}

// ask makes one call to a worker, which fails if that is removed meanwhile. It is not under the lock.
func (s *server) ask(w *worker, request any) (wire.Value, error) {
	return s.dialer.call(w.ctx, w.Address, true, request)
}

// askAt makes one call, on a connection of its own.
func (s *server) askAt(ctx context.Context, address string, request any) (wire.Value, error) {
	return s.dialer.call(ctx, address, false, request)
}

func (d *dialer) call(ctx context.Context, address string, keep bool, request any) (reply wire.Value, err error) {
	err = d.use(ctx, address, keep, func(conn *wire.Conn) error {
		reply, err = conn.Call(request)
		return err
	})
	return reply, err
}

// answer is one peer's, among several.
type answer struct {
	wire.Value
	err error
}

// fromEach asks all at once, and gives their answers in order.
func fromEach[Peer any](peers []Peer, ask func(Peer) (wire.Value, error)) []answer {
	answers := make([]answer, len(peers))
	var all sync.WaitGroup
	for i, peer := range peers {
		all.Go(func() { answers[i].Value, answers[i].err = ask(peer) })
	}
	all.Wait()
	return answers
}
