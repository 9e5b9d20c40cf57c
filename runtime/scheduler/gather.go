//go:build unix

package scheduler

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/wait"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// busyPause is how long to leave a worker that is sending all that it will at once.
const busyPause = 50 * time.Millisecond

// source is a worker that was asked for a key, and did not give it.
type source struct {
	key    wire.Key
	worker *worker
}

// gather fetches results for a client, from each of their holders in turn until one gives them.
func (s *server) gather(c call) (any, error) {
	ctx, done := s.whileCallerWaits(c)
	defer done()
	var data wire.Entries
	var failed []wire.Key
	tried := map[source]bool{}
	left := c.Get("keys").Keys()
	slices.Sort(left)
	for left = slices.Compact(left); len(left) > 0 && ctx.Err() == nil; {
		shares := map[*worker][]wire.Key{}
		s.with(func() {
			for _, key := range left {
				if w := s.chooseSource(key, tried); w != nil {
					shares[w] = append(shares[w], key)
				} else {
					failed = append(failed, key)
				}
			}
		})
		left = nil
		workers, busy := slices.Collect(maps.Keys(shares)), false
		for i, reply := range fromEach(workers, func(w *worker) (wire.Value, error) { return s.fetch(ctx, w, shares[w], c.Get("serializers")) }) {
			w, given := workers[i], map[wire.Key]bool{}
			if reply.err != nil && ctx.Err() == nil {
				s.logger.Warn("results could not be fetched", "worker", w.Name, "error", reply.err)
			} else if reply.Get("status").Text() == "busy" {
				left, busy = append(left, shares[w]...), true
				continue
			}
			for key, value := range reply.Get("data").Fields() {
				data, given[key.Key()] = append(data, wire.Entry{Key: key, Value: value}), true
			}
			for _, key := range shares[w] {
				if !given[key] {
					left, tried[source{key, w}] = append(left, key), true
				}
			}
		}
		if busy {
			wait.For(ctx, busyPause)
		}
	}
	s.with(func() { s.publish(wire.Map{"action": "gather", "count": len(data) + len(failed)}, "all") })
	if failed = append(failed, left...); len(failed) > 0 {
		return wire.Map{"status": "error", "keys": failed}, nil
	}
	return wire.Map{"status": "OK", "data": data}, nil
}

func (s *server) chooseSource(key wire.Key, tried map[source]bool) *worker {
	t := s.state.Task(key)
	if t == nil || t.Copies() == 0 {
		return nil
	}
	first := rand.IntN(t.Copies())
	for i := range t.Copies() {
		if w := linked(t.Holder((first + i) % t.Copies())); !tried[source{key, w}] {
			return w
		}
	}
	return nil
}

func (s *server) fetch(ctx context.Context, w *worker, keys []wire.Key, serializers wire.Value) (reply wire.Value, err error) {
	whileBothStay, cancel := context.WithCancel(w.ctx)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	err = s.dialer.use(whileBothStay, w.Address, true, func(conn *wire.Conn) error {
		reply, err = conn.Call(wire.Map{"op": "get_data", "keys": keys, "who": nil, "serializers": serializers})
		if err == nil && reply.Get("status").Text() == "OK" {
			// The worker waits for this receipt.
			err = conn.Send("OK")
		}
		return err
	})
	return reply, err
}
