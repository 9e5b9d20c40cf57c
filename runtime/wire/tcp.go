package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/wait"
)

// Timeouts are Dask's distributed.comm.timeouts.
type Timeouts struct{ Connect, TCP time.Duration }

// Dial connects to a tls:// address, and greets. ctx bounds only that.
func Dial(ctx context.Context, address string, config *tls.Config, timeouts Timeouts) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, timeouts.Connect)
	defer cancel()
	var system net.Dialer
	socket, err := system.DialContext(ctx, "tcp", strings.TrimPrefix(address, "tls://"))
	if err != nil {
		return nil, err
	}
	NoticeDeadHost(socket, timeouts.TCP)
	uncut := context.AfterFunc(ctx, func() { _ = socket.Close() })
	conn, err := Greet(tls.Client(UnderTLS(socket), config))
	if !uncut() || err != nil {
		conn.HangUp()
		return nil, errors.Join(ctx.Err(), err)
	}
	return conn, nil
}

// HangUp closes the socket, and not its TLS, so it never waits for the peer.
func (c *Conn) HangUp() {
	socket := c.Conn
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	_ = socket.Close()
}

// NoticeDeadHost ends a connection once the other machine has been silent for about a timeout, if there is one.
func NoticeDeadHost(socket net.Conn, timeout time.Duration) {
	if tcp, ok := socket.(*net.TCPConn); ok && timeout > 0 {
		step := max(time.Second, timeout/5)
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: step, Interval: step, Count: 4})
		limitUnanswered(tcp, timeout)
	}
}

// BearWithBusyPeer replaces the part of that which also ends a live peer that is too busy to read, until ctx ends.
func BearWithBusyPeer(ctx context.Context, socket net.Conn, timeout time.Duration) {
	tcp, ok := socket.(*net.TCPConn)
	if !ok || timeout <= 0 {
		return
	}
	limitUnanswered(tcp, 0)
	go func() {
		for wait.For(ctx, timeout/5) {
			if unansweredFor(tcp) > timeout {
				_ = tcp.Close()
			}
		}
	}()
}
