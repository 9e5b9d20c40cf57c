package coordination

import (
	"time"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// semaphore is also a Lock, which has one lease. It lasts until it is closed, since a client registers only once.
type semaphore struct {
	name      name
	maxLeases wire.Value
	// leaseTimeout is 0 if leases never expire.
	leaseTimeout time.Duration
	leases       map[name]*lease
	waiting      line
}

// refreshesPerTimeout is how often Dask renews a lease.
const refreshesPerTimeout = 5

type lease struct{ expiry *time.Timer }

func (sem *semaphore) revoke(id name) {
	if l := sem.leases[id]; l != nil && l.expiry != nil {
		l.expiry.Stop()
	}
	delete(sem.leases, id)
}

// grant also renews a lease.
func (s *Service) grant(sem *semaphore, id name) {
	sem.revoke(id)
	l := &lease{}
	if sem.leases[id] = l; sem.leaseTimeout == 0 {
		return
	}
	unlessRenewed := func(delay time.Duration, f func()) {
		l.expiry = s.after(delay, func() {
			if sem.leases[id] == l {
				f()
			}
		})
	}
	unlessRenewed(sem.leaseTimeout, func() {
		// It may be the scheduler that was stopped, so the holder gets one more turn from when that is heard again.
		unlessRenewed(sem.leaseTimeout/refreshesPerTimeout, func() {
			s.host.Logger.Info("a lease was not refreshed in time, and is released", "semaphore", str(sem.name))
			sem.revoke(id)
			sem.waiting.serve()
		})
	})
}

func (s *Service) registerSemaphore(c Call) (any, error) {
	n, maxLeases := c.name(), c.Get("max_leases")
	if sem := s.semaphores[n]; sem != nil {
		if maxLeases.Float() != sem.maxLeases.Float() {
			return nil, wire.Raise("ValueError", "Inconsistent max leases: %s, expected: %s", maxLeases, sem.maxLeases)
		}
		return nil, nil
	}
	sem := &semaphore{name: n, maxLeases: maxLeases.Detach(), leaseTimeout: s.host.LeaseTimeout, leases: map[name]*lease{}}
	if own := c.Get("lease_timeout"); own.Exists() {
		sem.leaseTimeout = own.Duration()
	}
	s.semaphores[n] = sem
	return nil, nil
}

func (s *Service) acquireLease(c Call) (any, error) {
	sem, id := s.semaphores[c.name()], c.Get("lease_id").Key()
	if sem == nil {
		return nil, wire.Raise("RuntimeError", "Semaphore or Lock `%s` not known.", str(c.name()))
	}
	return inTime(s.wait(c, &sem.waiting, c.deadline(), func() bool {
		// A client that lost the answer asks again with the same id.
		free := sem.leases[id] != nil || float64(len(sem.leases)) < sem.maxLeases.Float()
		if free {
			s.grant(sem, id)
		}
		return free
	}))
}

func (s *Service) releaseLease(c Call) (any, error) {
	sem, id := s.semaphores[c.name()], c.Get("lease_id").Key()
	if sem == nil || sem.leases[id] == nil {
		s.host.Logger.Warn("a lease was released after it had expired or its semaphore was closed", "semaphore", str(c.name()))
		return nil, nil
	}
	sem.revoke(id)
	sem.waiting.serve()
	return nil, nil
}

// refreshLeases brings back one that has expired, even past the limit, since its holder is still at work.
func (s *Service) refreshLeases(c Call) (any, error) {
	sem := s.semaphores[c.name()]
	if sem == nil {
		return nil, nil
	}
	for _, id := range c.Get("lease_ids").Keys() {
		if sem.leases[id] == nil {
			s.host.Logger.Error("a lease was refreshed after it had expired, so its semaphore may be overbooked; "+
				"a task that holds the GIL for long can cause this", "semaphore", str(sem.name))
		}
		s.grant(sem, id)
	}
	return nil, nil
}

func (s *Service) countLeases(c Call) (any, error) {
	if sem := s.semaphores[c.name()]; sem != nil {
		return len(sem.leases), nil
	}
	return 0, nil
}

// closeSemaphore leaves any waiters to their timeouts, as Dask does.
func (s *Service) closeSemaphore(c Call) (any, error) {
	sem := s.semaphores[c.name()]
	if sem == nil {
		return nil, nil
	}
	if len(sem.leases) > 0 || !sem.waiting.empty() {
		s.host.Logger.Warn("a semaphore was closed while it was in use", "semaphore", str(sem.name))
	}
	for id := range sem.leases {
		sem.revoke(id)
	}
	delete(s.semaphores, sem.name)
	return nil, nil
}
