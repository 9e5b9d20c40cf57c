//go:build unix

package scheduler

import (
	"context"
	"time"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/coordination"
)

// serverLock is the server's lock, as a sync.Locker.
type serverLock struct{ *server }

func (l serverLock) Lock()   { l.lock() }
func (l serverLock) Unlock() { l.unlock() }

func (s *server) startCoordination() {
	s.shared = coordination.New(coordination.Host{
		Lock: serverLock{s}, State: s.state, Logger: s.logger, LeaseTimeout: s.dask.LeaseTimeout,
		Removed: s.noteClientLeft,
	})
	s.every(5*time.Second, s.shared.ReviewMetadata)
}

func (s *server) coordinationCalls() map[string]handler {
	calls := map[string]handler{}
	for op, handle := range s.shared.Calls() {
		calls[op] = s.locked(func(c call) (any, error) {
			return handle(coordination.Call{Value: c.Value, Watch: func() (context.Context, func()) { return s.whileCallerWaits(c) }})
		})
	}
	return calls
}
