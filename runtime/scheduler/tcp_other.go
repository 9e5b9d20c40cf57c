//go:build unix && !linux

package scheduler

import (
	"net"
	"time"
)

// limitUnanswered has an option only on Linux.
func limitUnanswered(*net.TCPConn, time.Duration) {}
