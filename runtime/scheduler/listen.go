//go:build unix

package scheduler

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// listen takes one port on each host, until the scheduler ends.
func (s *server) listen(config engine.SchedulerConfig) (listeners []net.Listener, err error) {
	var system net.ListenConfig
	port := config.Port
	for i, host := range config.Hosts {
		address := net.JoinHostPort(host, strconv.Itoa(port))
		listener, err := system.Listen(s.ctx, "tcp", address)
		if i == 0 && !config.PortIsFixed && errors.Is(err, syscall.EADDRINUSE) {
			listener, err = system.Listen(s.ctx, "tcp", net.JoinHostPort(host, "0"))
		}
		if err != nil {
			return nil, spec.Problem{Code: spec.PortUnavailable, Message: fmt.Sprintf("the scheduler cannot listen on %s: %v", address, errors.Unwrap(err))}
		}
		context.AfterFunc(s.ctx, func() { _ = listener.Close() })
		listeners, port = append(listeners, listener), listener.Addr().(*net.TCPAddr).Port
	}
	s.info.Port, s.info.Address = port, "tls://"+net.JoinHostPort(config.Hosts[0], strconv.Itoa(port))
	return listeners, nil
}

func (s *server) accept(listener net.Listener) {
	config := s.identity.Listener()
	for s.ctx.Err() == nil {
		if socket, err := listener.Accept(); err == nil {
			go s.serve(socket, config)
		} else if wait.For(s.ctx, 100*time.Millisecond) {
			// Descriptors that have run out come back as peers leave.
			s.logger.Warn("a connection could not be accepted", "error", err)
		}
	}
}

func (s *server) serve(socket net.Conn, config *tls.Config) {
	// Closing the socket, and not its TLS, never waits for the peer.
	hangUp := func() { _ = socket.Close() }
	defer context.AfterFunc(s.ctx, hangUp)()
	defer hangUp()
	wire.NoticeDeadHost(socket, s.dask.TCPTimeout)
	_ = socket.SetDeadline(time.Now().Add(s.dask.ConnectTimeout))
	conn, err := wire.Greet(tls.Server(wire.UnderTLS(socket), config))
	if err != nil {
		s.logger.Debug("a peer was not admitted", "peer", socket.RemoteAddr(), "error", err)
		return
	}
	_ = socket.SetDeadline(time.Time{})
	err = conn.Serve(func(op string, request wire.Value) (any, error) {
		return s.answer(op, call{Value: request, conn: conn, socket: socket, hangUp: hangUp})
	})
	if errors.Is(err, wire.ErrLimit) {
		s.logger.Warn("a peer was cut off", "peer", socket.RemoteAddr(), "error", err)
	}
}
