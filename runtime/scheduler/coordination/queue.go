package coordination

import (
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

type queue struct {
	owner string
	items []item
	// room is the most items that it takes, if it is positive.
	room float64
	// users counts the Queue objects that have not been closed.
	users            int
	getters, putters line
}

func queueOwner(n name) string { return "queue-" + str(n) }

func (q *queue) push(it item) bool {
	fits := q.room <= 0 || float64(len(q.items)) < q.room
	if fits {
		q.items = append(q.items, it)
	}
	return fits
}

func (q *queue) pop(atMost int) []item {
	count := min(atMost, len(q.items))
	popped := slices.Clone(q.items[:count])
	clear(q.items[:count])
	if q.items = q.items[count:]; len(q.items) == 0 {
		q.items = nil
	}
	return popped
}

// flow serves both lines for as long as one makes way for the other.
func (q *queue) flow() {
	q.getters.serve()
	for q.putters.serve() {
		q.getters.serve()
	}
}

// settle follows each change to a queue. Nobody new can reach one that is closed, so that keeps nothing.
func (s *Service) settle(q *queue) {
	if q.flow(); q.users == 0 {
		s.discard(q.owner, q.pop(len(q.items))...)
	}
}

func (s *Service) openQueue(c Call) (any, error) {
	n := c.name()
	if s.queues[n] == nil {
		s.queues[n] = &queue{owner: queueOwner(n), room: c.Get("maxsize").Float()}
	}
	s.queues[n].users++
	return nil, nil
}

func (s *Service) closeQueue(n name) {
	if q := s.queues[n]; q != nil {
		if q.users--; q.users == 0 {
			delete(s.queues, n)
			s.settle(q)
		}
	}
}

func (s *Service) putInQueue(c Call) (any, error) {
	n, deadline := c.name(), c.deadline()
	it, err := s.receive(c, queueOwner(n), deadline)
	if err != nil {
		return nil, err
	}
	if q := s.queues[n]; q == nil {
		err = wire.KeyError(n)
	} else {
		err = s.wait(c, &q.putters, deadline, func() bool { return q.users > 0 && q.push(it) })
		s.settle(q)
	}
	if err != nil {
		s.discard(queueOwner(n), it)
	}
	return nil, err
}

func (s *Service) getFromQueue(c Call) (any, error) {
	q, batch := s.queues[c.name()], c.Get("batch")
	if q == nil {
		return nil, wire.KeyError(c.name())
	}
	count, single := 1, false
	switch {
	case batch.Bool():
		count = len(q.items)
	case batch.Int() == 0:
		single = true
	case !c.Get("timeout").IsNil():
		return nil, wire.Raise("NotImplementedError", "Dask queues don't support simultaneous use of integer batch sizes and timeouts")
	default:
		count = max(0, int(batch.Int()))
	}
	items, err := s.collect(c, q, count)
	if err != nil {
		return nil, err
	}
	records := make([]wire.Map, len(items))
	for i, it := range items {
		records[i] = s.handOver(q.owner, it)
	}
	if s.discard(q.owner, items...); single {
		return records[0], nil
	}
	return records, nil
}

// collect takes items as they come, since a batch may be larger than the queue. It puts them back if it fails.
func (s *Service) collect(c Call, q *queue, count int) (items []item, err error) {
	defer s.settle(q)
	take := func() bool {
		items = append(items, q.pop(count-len(items))...)
		return len(items) == count
	}
	for !take() && q.putters.serve() {
		continue
	}
	if err = s.wait(c, &q.getters, c.deadline(), take); err != nil {
		q.items = append(items, q.items...)
		return nil, err
	}
	return items, nil
}

func (s *Service) queueSize(c Call) (any, error) {
	if q := s.queues[c.name()]; q != nil {
		return len(q.items), nil
	}
	return nil, wire.KeyError(c.name())
}
