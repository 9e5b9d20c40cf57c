package coordination

import (
	"cmp"
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// multiLocks never deadlock, since a claim joins the lines of all its locks at once.
type multiLocks struct {
	// claims are by lock, in order. The first has the lock.
	claims map[name][]*claim
	// granted are by the id of their MultiLock, which threads may share.
	granted map[name][]*claim
}

// claim is a request for some of a set of locks.
type claim struct {
	locks   []name
	missing int
	waiting line
}

// join takes free locks first, and no more than are needed if those are enough.
func (m multiLocks) join(locks []name, needed int) *claim {
	c := &claim{missing: max(1, needed)}
	slices.SortStableFunc(locks, func(a, b name) int { return cmp.Compare(len(m.claims[a]), len(m.claims[b])) })
	for _, lock := range locks {
		before := m.claims[lock]
		if len(before) > 0 && before[len(before)-1] == c {
			continue
		}
		if c.locks, m.claims[lock] = append(c.locks, lock), append(before, c); len(before) == 0 {
			c.missing--
		}
		if c.missing == 0 {
			break
		}
	}
	return c
}

func (m multiLocks) leave(c *claim) {
	for _, lock := range c.locks {
		place := slices.Index(m.claims[lock], c)
		rest := slices.Delete(m.claims[lock], place, place+1)
		if m.claims[lock] = rest; len(rest) == 0 {
			delete(m.claims, lock)
		} else if place == 0 {
			rest[0].missing--
			rest[0].waiting.serve()
		}
	}
}

func (s *Service) acquireLocks(c Call) (any, error) {
	m, id := s.multiLocks, c.Get("id").Key()
	claim := m.join(c.Get("locks").Keys(), int(c.Get("num_locks").Int()))
	err := s.wait(c, &claim.waiting, c.deadline(), func() bool { return claim.missing <= 0 })
	if err == nil {
		m.granted[id] = append(m.granted[id], claim)
	} else {
		m.leave(claim)
	}
	return inTime(err)
}

func (s *Service) releaseLocks(c Call) (any, error) {
	m, id := s.multiLocks, c.Get("id").Key()
	granted := m.granted[id]
	if len(granted) == 0 {
		return nil, wire.KeyError(id)
	}
	if m.granted[id] = granted[1:]; len(granted) == 1 {
		delete(m.granted, id)
	}
	m.leave(granted[0])
	return nil, nil
}
