package coordination

import (
	"errors"
	"time"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// item is what a queue or a variable has: a future if it has a key, or else plain data.
type item struct {
	key  wire.Key
	data wire.Value
}

// TasksArrived wakes the calls that overtook the graph of their future.
func (s *Service) TasksArrived() { s.newcomers.serveEach() }

// receive returns the item in a call, which its owner then holds until discard.
func (s *Service) receive(c Call, owner string, deadline time.Time) (item, error) {
	if c.Get("key").IsNil() {
		return item{data: c.Get("data").Detach()}, nil
	}
	key := c.Get("key").Key()
	err := s.wait(c, &s.newcomers, deadline, func() bool {
		known := s.host.State.Task(key) != nil
		if known {
			s.hold(owner, key)
		}
		return known
	})
	if errors.Is(err, errTimeout) {
		err = wire.Raise("TimeoutError", "Task %s unknown to scheduler.", str(key))
	}
	return item{key: key}, err
}

func (s *Service) discard(owner string, items ...item) {
	for _, it := range items {
		if it.key != "" {
			s.letGo(owner, it.key)
		}
	}
}

// handOver returns an item as a client takes it.
func (s *Service) handOver(owner string, it item) wire.Map {
	if it.key == "" {
		return wire.Map{"type": "msgpack", "value": it.data}
	}
	s.beginHandover(heldKey{owner, it.key})
	record := wire.Map{"type": "Future", "value": it.key, "state": "lost"}
	if t := s.host.State.Task(it.key); t != nil {
		record["state"] = t.Status().String()
		if failure := t.Failure(); failure != nil {
			record["exception"], record["traceback"] = failure.Exception, failure.Traceback
		}
	}
	return record
}
