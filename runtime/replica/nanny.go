package replica

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

const handshakeTimeout = 30 * time.Second

// newSlot opens a port for each worker: a call to a nanny does not say which worker it means.
func (r *replica) newSlot(index int) (*slot, error) {
	listener, err := backend.Listen(r.Host, r.Ports, 0)
	if err != nil {
		return nil, err
	}
	listener = tls.NewListener(listener, r.identity.Listener())
	s := &slot{replica: r, index: index, name: fmt.Sprintf("%s-%d", r.Launch.Name, index), nanny: listener}
	go func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(time.Second) // out of descriptors, most likely
				continue
			}
			go s.serveNanny(conn)
		}
	}()
	return s, nil
}

func (s *slot) nannyAddress() string { return "tls://" + s.nanny.Addr().String() }

func (s *slot) serveNanny(conn net.Conn) {
	defer conn.Close()
	deadline := time.AfterFunc(handshakeTimeout, func() { _ = conn.Close() })
	calls, err := wire.Greet(conn)
	deadline.Stop()
	if err == nil {
		err = calls.Serve(s.answer)
	}
	if err != nil {
		s.replica.Logger.Debug("a nanny connection failed", "error", err)
	}
}

// answer is Dask's Nanny, as far as that needs no Python.
func (s *slot) answer(op string, request wire.Value) (any, error) {
	worker := s.current()
	switch op {
	case "kill", "restart", "terminate":
		// The slot starts the next worker by itself, since only the spec sizes a pool.
		if worker != nil {
			worker.Stop()
		}
		if op == "kill" {
			return nil, nil
		}
		return "OK", nil
	case "close_gracefully":
		return nil, nil
	case "identity":
		return map[string]any{"type": "Nanny", "id": s.name}, nil
	case "get_logs":
		logs, most := []any{}, int(request.Get("n").Int())
		if worker != nil {
			// Dask's logs have the newest line first.
			for _, line := range slices.Backward(strings.Split(worker.Tail(), "\n")) {
				if most == 0 || len(logs) < most {
					logs = append(logs, []any{"INFO", line})
				}
			}
		}
		return logs, nil
	default:
		return nil, fmt.Errorf("%q needs a Python nanny, and this cluster has none; run it on the workers instead", op)
	}
}
