//go:build !linux

package wire

import (
	"net"
	"time"
)

// limitUnanswered has an option only on Linux.
func limitUnanswered(*net.TCPConn, time.Duration) {}
