package wire

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// limitUnanswered ends a connection whose data has gone unacknowledged, which keep-alive probes do not.
func limitUnanswered(socket *net.TCPConn, timeout time.Duration) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(timeout.Milliseconds()))
		})
	}
}
