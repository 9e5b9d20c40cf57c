//go:build unix

package scheduler

import (
	"maps"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/wait"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

const rosterInterval = 100 * time.Millisecond

// streamRoster tells a Cluster object of the workers, and then of each that comes or goes.
func (s *server) streamRoster(c call) (any, error) {
	ctx, done := s.whileCallerWaits(c)
	defer done()
	told := map[*worker]bool{}
	var opening wire.Value
	s.with(func() {
		identity, _ := s.identify(c)
		for _, w := range s.workers() {
			told[w] = true
		}
		opening = wire.Encode(amended(wire.Encode(identity), wire.Map{"workers": byAddress(s.workers(), lastingIdentity)}))
	})
	for err := c.conn.Send(opening); err == nil && wait.For(ctx, rosterInterval); {
		var changes wire.Value
		if s.with(func() { changes = s.rosterChanges(told) }); changes.Len() > 0 {
			err = c.conn.Send(changes)
		}
	}
	return nil, wire.ErrTakenOver
}

// rosterChanges has the removals first, since a new worker may have an old one's address.
func (s *server) rosterChanges(told map[*worker]bool) wire.Value {
	var changes [][]any
	maps.DeleteFunc(told, func(w *worker, _ bool) bool {
		if w.Gone() {
			changes = append(changes, []any{"remove", w.Address})
		}
		return w.Gone()
	})
	for _, w := range s.workers() {
		if !told[w] {
			changes, told[w] = append(changes, []any{"add", wire.Map{"workers": wire.Map{w.Address: lastingIdentity(w)}}}), true
		}
	}
	return wire.Encode(changes)
}

// lastingIdentity leaves out what each heartbeat changes.
func lastingIdentity(w *worker) any {
	identity := w.identity()
	delete(identity, "metrics")
	delete(identity, "last_seen")
	return identity
}

// greetNanny admits the nanny of a worker that was started by hand. That says one more thing once its worker is up.
func greetNanny(c call) (any, error) {
	if c.conn.Send(wire.Map{"status": "OK", "nanny-plugins": wire.Map{}}) == nil {
		_, _ = c.conn.Receive()
	}
	return nil, wire.ErrTakenOver
}
