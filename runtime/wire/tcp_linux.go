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

// unansweredFor is 0 while the other machine answers, which a busy peer's does by saying that it has no room.
func unansweredFor(socket *net.TCPConn) (silence time.Duration) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			// Probes for room come minutes apart in the end, so the answer to one may merely be on its way.
			if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil && (info.Retransmits > 1 || info.Probes > 1) {
				silence = time.Duration(info.Last_ack_recv) * time.Millisecond
			}
		})
	}
	return silence
}
