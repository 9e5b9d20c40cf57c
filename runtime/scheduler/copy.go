//go:build unix

package scheduler

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// branching is how many workers fetch from one holder in a round of spread.
const branching = 2

// sources say from which workers to fetch each key.
type sources = map[wire.Key][]string

// fenceKey is no task's, so that asking for it back only has a worker answer.
var fenceKey = wire.TextKey("daskd-fence")

// fence returns a channel that closes once the worker has followed all that it has been sent, and its news of that is in.
func (w *worker) fence() <-chan struct{} {
	passed := make(chan struct{})
	w.fences = append(w.fences, passed)
	w.mail.post(wire.Map{"op": "steal-request", "key": fenceKey, "stimulus_id": "0"})
	return passed
}

// copyTo has a worker fetch results, and returns those that it did not get. It is not under the lock.
func (s *server) copyTo(w *worker, from sources) (failed []wire.Key) {
	var fence <-chan struct{}
	s.with(func() {
		expectData([]*worker{w}, +1)
		fence = w.fence()
	})
	// A call can overtake an order to drop an earlier copy, which would then pass for the new one.
	select {
	case <-fence:
	case <-w.ctx.Done():
	}
	reply, err := s.ask(w, wire.Map{"op": "gather", "who_has": from})
	s.lock()
	defer s.unlock()
	expectData([]*worker{w}, -1)
	if err != nil || w.Gone() {
		return slices.Collect(maps.Keys(from))
	}
	failed = reply.Get("keys").Keys()
	slices.Sort(failed)
	for key := range from {
		if _, missed := slices.BinarySearch(failed, key); !missed {
			s.state.AddCopy(w.Worker, []byte(key))
		}
	}
	return failed
}

// spread copies results until that many of some workers have each, or none that is left can get it.
// It is not under the lock.
func (s *server) spread(keys []wire.Key, workers []*worker, copies int) {
	asked := map[source]bool{}
	for s.ctx.Err() == nil {
		shares := map[*worker]sources{}
		s.with(func() {
			for _, key := range keys {
				for _, w := range s.nextTakers(key, workers, copies, asked) {
					if shares[w] == nil {
						shares[w] = sources{}
					}
					shares[w][key] = s.state.Task(key).Addresses()
				}
			}
		})
		if len(shares) == 0 {
			return
		}
		fromEach(slices.Collect(maps.Keys(shares)), func(w *worker) (wire.Value, error) {
			s.copyTo(w, shares[w])
			return wire.Value{}, nil
		})
		// One try each, so that a copy which is dropped again cannot keep this going.
		for w, share := range shares {
			for key := range share {
				asked[source{key, w}] = true
			}
		}
	}
}

func (s *server) nextTakers(key wire.Key, workers []*worker, copies int, asked map[source]bool) (takers []*worker) {
	t := s.state.Task(key)
	if t == nil {
		return nil
	}
	for _, w := range workers {
		if t.IsOn(w.Worker) {
			copies--
		} else if w.Takes() && !asked[source{key, w}] {
			takers = append(takers, w)
		}
	}
	rand.Shuffle(len(takers), func(i, j int) { takers[i], takers[j] = takers[j], takers[i] })
	return takers[:max(0, min(len(takers), copies, branching*t.Copies()))]
}
