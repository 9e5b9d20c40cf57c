package coordination

import (
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// heldKey is a future that is kept alive by an owner, which the state takes for a client.
type heldKey struct {
	owner string
	key   wire.Key
}

// hold keeps futures alive until each is let go as often as it was held.
func (s *Service) hold(owner string, keys ...wire.Key) {
	if len(keys) == 0 {
		return
	}
	if s.holds[owner] == nil {
		s.holds[owner] = map[wire.Key]int{}
	}
	for _, key := range keys {
		s.holds[owner][key]++
	}
	// Even a key that was held already may have been cancelled and submitted again.
	s.host.State.Want(s.host.State.Client(owner), keys)
}

func (s *Service) letGo(owner string, keys ...wire.Key) {
	if len(keys) == 0 {
		return
	}
	counts, client := s.holds[owner], s.host.State.Client(owner)
	var released []wire.Key
	for _, key := range keys {
		if counts[key]--; counts[key] == 0 {
			delete(counts, key)
			released = append(released, key)
		}
	}
	if s.host.State.Release(client, released); len(counts) == 0 {
		delete(s.holds, owner)
		s.host.State.RemoveClient(client)
	}
}

// beginHandover holds a future that is on its way to a client, until that says it has it.
func (s *Service) beginHandover(h heldKey) {
	s.hold(h.owner, h.key)
	var timer *time.Timer
	timer = s.after(abandoned, func() { s.dropHandover(h, timer) })
	s.handovers[h] = append(s.handovers[h], timer)
}

// endHandover ends the oldest of a key, since a client does not say which was its own.
func (s *Service) endHandover(h heldKey, to *state.Client) {
	s.host.State.Want(to, []wire.Key{h.key})
	if pending := s.handovers[h]; len(pending) > 0 {
		s.dropHandover(h, pending[0])
	}
}

func (s *Service) dropHandover(h heldKey, timer *time.Timer) {
	place := slices.Index(s.handovers[h], timer)
	if place < 0 {
		return
	}
	timer.Stop()
	if s.handovers[h] = slices.Delete(s.handovers[h], place, place+1); len(s.handovers[h]) == 0 {
		delete(s.handovers, h)
	}
	s.letGo(h.owner, h.key)
}
