package head

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/pki"
)

// knockDelays allow for a process that closes its sockets one after another.
var knockDelays = []time.Duration{100 * time.Millisecond, 500 * time.Millisecond}

// noticeExits tells a launcher that polls of a replica's end, long before its
// backend would. A closed connection alone proves nothing, but a port that
// the replica holds for life, and that now refuses, does.
func (h *head) noticeExits(poller backend.Poller) func(net.Conn, http.ConnState) {
	return func(conn net.Conn, state http.ConnState) {
		if state != http.StateClosed {
			return
		}
		session := conn.(*tls.Conn).ConnectionState()
		if !session.HandshakeComplete {
			return
		}
		if role, name := pki.Peer(&session); role == pki.Replica {
			go h.knock(name, poller)
		}
	}
}

func (h *head) knock(name string, poller backend.Poller) {
	for _, delay := range knockDelays {
		time.Sleep(delay)
		report, stopped := h.roster.lastWord(name)
		if report.Fatal != nil && report.Address == "" || refuses(report.Address) {
			poller.Exited(name, stopped || report.Fatal != nil)
			return
		}
	}
}

func refuses(address string) bool {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	if err == nil {
		_ = conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}
