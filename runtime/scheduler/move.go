//go:build unix

package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/wait"
	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

const (
	// A worker sends this much at a time, so that those who take it can spill in between.
	batchBytes, batchKeys = 256 << 20, 10_000
	// Each taker costs a connection, so a batch has one for this many bytes.
	takerBytes = batchBytes / 32
	moveRetry  = time.Second
	// A key that fails this often on its own cannot be pickled or unpickled.
	hopelessAfter = 2
)

// takersByRoom lists those that take data, the one with most room first. One look at the drains shares one list.
type takersByRoom func() []*worker

func (s *server) takersByRoom() takersByRoom {
	return sync.OnceValue(func() []*worker {
		takers := slices.DeleteFunc(s.workers(), doesNotTake)
		slices.SortFunc(takers, byRoom)
		return takers
	})
}

func byRoom(a, b *worker) int {
	fullness := func(w *worker) int64 { return w.Bytes() + w.drain.promised - w.MemoryLimit }
	return cmp.Compare(fullness(a), fullness(b))
}

// share is one taker's part of a batch.
type share struct {
	keys  []wire.Key
	bytes int64
}

// moveData starts to copy a batch from a draining worker, unless one is on its way.
// It reports whether last copies are left that can move, and that cannot.
func (s *server) moveData(w *worker, takers takersByRoom) (movable, immovable bool) {
	if w.drain.moving {
		return true, false
	}
	left := slices.DeleteFunc(w.LastCopies(), (*state.Task).IsActor)
	all := len(left)
	left = slices.DeleteFunc(left, func(t *state.Task) bool { return w.drain.failures[t.Key] >= hopelessAfter })
	if len(left) > 0 && len(takers()) > 0 {
		w.drain.moving = true
		go s.moveBatch(w, shareOut(left, w.drain.reachable(takers())))
	}
	return len(left) > 0, len(left) < all
}

// reachable leaves out the takers that were cut off from this worker, until all have been.
func (d *drainState) reachable(takers []*worker) []*worker {
	if len(d.cutOff) > 0 {
		if others := slices.DeleteFunc(slices.Clone(takers), func(w *worker) bool { return slices.Contains(d.cutOff, w) }); len(others) > 0 {
			return others
		}
		d.cutOff = nil
	}
	return takers
}

// shareOut promises each key of one batch to the taker that then has most room, and keeps the takers in order.
func shareOut(tasks []*state.Task, takers []*worker) map[*worker]share {
	var total int64
	for _, t := range tasks {
		total += max(0, t.Bytes())
	}
	roomiest := takers[:min(len(takers), 1+int(min(total, batchBytes)/takerBytes))]
	shares, keys, bytes := map[*worker]share{}, 0, int64(0)
	// If time runs out, what is left should be what can be computed again.
	for _, replaceable := range []bool{false, true} {
		for _, t := range tasks {
			if t.Replaceable() == replaceable && keys < batchKeys && bytes <= batchBytes {
				taker, size := slices.MinFunc(roomiest, byRoom), max(1, t.Bytes())
				shares[taker] = share{append(shares[taker].keys, t.Key), shares[taker].bytes + size}
				taker.drain.promised, keys, bytes = taker.drain.promised+size, keys+1, bytes+size
			}
		}
	}
	for i, w := range slices.Backward(roomiest) {
		ahead, _ := slices.BinarySearchFunc(takers[i+1:], w, byRoom)
		copy(takers[i:], takers[i+1:][:ahead])
		takers[i+ahead] = w
	}
	return shares
}

func (s *server) moveBatch(from *worker, shares map[*worker]share) {
	moved := fromEach(slices.Collect(maps.Keys(shares)), func(to *worker) (wire.Value, error) {
		defer s.with(func() { to.drain.promised -= shares[to].bytes })
		return wire.Encode(s.move(from, to, shares[to].keys)), nil
	})
	if slices.ContainsFunc(moved, func(all answer) bool { return !all.Bool() }) {
		wait.For(from.ctx, moveRetry)
	}
	s.with(func() { from.drain.moving = false })
	s.tendNow.raise()
}

// move reports whether all arrived. One bad key fails all that travel with it, so it halves a batch until that is alone.
func (s *server) move(from, to *worker, keys []wire.Key) bool {
	holders := sources{}
	for _, key := range keys {
		holders[key] = []string{from.Address}
	}
	failed := s.copyTo(to, holders)
	var goesOn bool
	s.with(func() {
		goesOn = from.Draining() && !from.Gone()
		failed = slices.DeleteFunc(failed, func(key wire.Key) bool {
			// One that was released on its way is no failure.
			return s.state.Task(key) == nil || !s.state.Task(key).IsOn(from.Worker)
		})
	})
	if len(failed) == 0 || !goesOn {
		return len(failed) == 0
	}
	// Dask reports a broken route as failed keys, but they are not to blame for it.
	if _, err := s.ask(to, wire.Map{"op": "daskd_reach", "address": from.Address}); err != nil {
		s.logger.Warn("one worker cannot reach another", "from", to.Name, "to", from.Name, "error", err)
		s.with(func() { from.drain.cutOff = append(from.drain.cutOff, to) })
		return false
	}
	if len(keys) == 1 {
		s.logger.Warn("a result cannot be moved", "key", keys[0], "worker", from.Name)
		s.with(func() {
			if from.drain.failures == nil {
				from.drain.failures = map[wire.Key]int{}
			}
			from.drain.failures[keys[0]]++
		})
		return false
	}
	all := true
	for half := range slices.Chunk(failed, (len(failed)+1)/2) {
		all = s.move(from, to, half) && all
	}
	return all
}
