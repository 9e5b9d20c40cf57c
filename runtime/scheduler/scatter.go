//go:build unix

package scheduler

import (
	"maps"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

const (
	// A client that scatters directly asks for workers ten times a second until there are some.
	directPollSeconds = 1
	// It then says nothing until it is done, and nothing at all if it fails.
	directSeconds = 60
)

// scatters are work too, though there is no task for them until they end.
type scatters struct {
	// waiting has a client's id for each call that waits for a first worker.
	waiting     []string
	polledUntil float64
	direct      []directScatter
	// turn is where the next one starts among the workers.
	turn int
}

type directScatter struct {
	until   float64
	workers []*worker
}

func (s *server) waitingScatters() int {
	if s.state.Now < s.scatter.polledUntil {
		return len(s.scatter.waiting) + 1
	}
	return len(s.scatter.waiting)
}

// expireDirectScatters gives up on those that have taken too long.
func (s *server) expireDirectScatters() {
	for len(s.scatter.direct) > 0 && s.scatter.direct[0].until < s.state.Now {
		s.dropDirectScatter()
	}
}

func (s *server) dropDirectScatter() {
	expectData(s.scatter.direct[0].workers, -1)
	s.scatter.direct = slices.Delete(s.scatter.direct, 0, 1)
}

// expectData counts data that is on its way to workers, which keeps them from being removed.
func expectData(workers []*worker, change int) {
	for _, w := range workers {
		w.drain.arriving += change
		// Keys recur, and an earlier one's drop must not come after the new data.
		if change > 0 {
			w.mail.hurry()
		}
	}
}

// beginScatter counts as work, where data that only moves between workers does not.
func beginScatter(workers []*worker) {
	expectData(workers, +1)
	for _, w := range workers {
		w.drain.hadData = true
	}
}

// takers are the workers that take data, among some names or with none among all.
func (s *server) takers(names wire.Value) ([]*worker, error) {
	workers, unknown := s.namedWorkers(names)
	if len(unknown) > 0 {
		return nil, wire.KeyError(unknown[0])
	}
	slices.SortFunc(workers, inAddressOrder)
	return slices.DeleteFunc(workers, doesNotTake), nil
}

func doesNotTake(w *worker) bool { return !w.Takes() }

func (s *server) relayScatter(c call) (any, error) {
	workers, err := s.awaitTakers(c)
	if err != nil {
		return nil, err
	}
	defer s.with(func() { expectData(workers, -1) })

	var keys []wire.Key
	shares := map[*worker]wire.Entries{}
	s.with(func() {
		for key, value := range c.Get("data").Fields() {
			w := workers[s.scatter.turn%len(workers)]
			keys, shares[w] = append(keys, key.Key()), append(shares[w], wire.Entry{Key: key, Value: value})
			s.scatter.turn++
		}
	})
	var placed []state.Placed
	targets := slices.Collect(maps.Keys(shares))
	for i, reply := range fromEach(targets, func(w *worker) (wire.Value, error) {
		return s.ask(w, wire.Map{"op": "update_data", "data": shares[w]})
	}) {
		if reply.err != nil {
			err = relayed(reply.err)
		}
		for key, size := range reply.Get("nbytes").Fields() {
			placed = append(placed, state.Placed{Key: key.Key(), Bytes: size.Int(), Workers: []*state.Worker{targets[i].Worker}})
		}
	}

	id := c.Get("client").Text()
	s.with(func() {
		if owner := s.clients[id]; owner != nil && err == nil {
			s.state.Scatter(owner.Client, placed)
			s.publish(wire.Map{"action": "scatter", "client": id, "count": len(keys)}, id, "all")
		} else {
			s.abandon(placed)
		}
	})
	if copies := c.Get("broadcast"); err == nil && (copies.Bool() || copies.Int() > 0) {
		wanted := len(workers)
		if copies.Type() != msgp.BoolType {
			wanted = int(copies.Int())
		}
		s.spread(keys, workers, wanted)
	}
	return keys, err
}

func (s *server) awaitTakers(c call) (workers []*worker, err error) {
	id := c.Get("client").Text()
	s.with(func() { s.scatter.waiting = append(s.scatter.waiting, id) })
	defer s.with(func() {
		i := slices.Index(s.scatter.waiting, id)
		s.scatter.waiting = slices.Delete(s.scatter.waiting, i, i+1)
	})
	s.changed.raise()
	ctx, done := s.whileCallerWaits(c)
	defer done()
	ctx, cancel := within(ctx, or(c.Get("timeout"), 2))
	defer cancel()
	if !s.await(ctx, func() bool {
		workers, err = s.takers(c.Get("workers"))
		beginScatter(workers)
		return len(workers) > 0 || err != nil
	}) {
		return nil, wire.Raise("asyncio.TimeoutError", "No valid workers found")
	}
	return workers, err
}

// abandon takes in data that nobody will release, so that the workers drop it unless another wants it.
func (s *server) abandon(data []state.Placed) {
	nobody := s.state.Client("")
	s.state.Scatter(nobody, data)
	s.state.RemoveClient(nobody)
}

// beginDirectScatter answers ncores_running, which only a direct scatter asks.
func (s *server) beginDirectScatter(c call) (any, error) {
	all, _ := s.takers(wire.Value{})
	workers, _ := s.namedWorkers(c.Get("workers"))
	workers = slices.DeleteFunc(workers, doesNotTake)
	if len(workers) == 0 {
		s.scatter.polledUntil = s.state.Now + directPollSeconds
	} else {
		// Its end does not say which scatter it was, so each holds all workers.
		s.scatter.direct = append(s.scatter.direct, directScatter{s.state.Now + directSeconds, all})
		beginScatter(all)
	}
	s.changed.raise()
	threads := wire.Map{}
	for _, w := range workers {
		threads[w.Address] = w.Threads
	}
	return threads, nil
}

func (s *server) endDirectScatter(c call) (any, error) {
	if len(s.scatter.direct) > 0 {
		s.dropDirectScatter()
	}
	if owner := s.clients[c.Get("client").Text()]; owner != nil {
		s.state.Scatter(owner.Client, s.placements(c.Value))
	} else {
		s.abandon(s.placements(c.Value))
	}
	return nil, nil
}

// placements reads where a client says that it has put data.
func (s *server) placements(message wire.Value) (data []state.Placed) {
	sizes := map[wire.Key]int64{}
	for key, size := range message.Get("nbytes").Fields() {
		sizes[key.Key()] = size.Int()
	}
	for key, addresses := range message.Get("who_has").Fields() {
		placed := state.Placed{Key: key.Key(), Bytes: sizes[key.Key()]}
		for address := range addresses.Items() {
			if w := s.worker(address.Name()); w != nil {
				placed.Workers = append(placed.Workers, w.Worker)
			}
		}
		data = append(data, placed)
	}
	return data
}
