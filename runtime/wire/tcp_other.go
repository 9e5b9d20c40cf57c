//go:build !linux

package wire

import (
	"net"
	"time"
)

// limitUnanswered has an option only on Linux.
func limitUnanswered(*net.TCPConn, time.Duration) {}

func unansweredFor(*net.TCPConn) time.Duration { return 0 }
