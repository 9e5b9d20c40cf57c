package coordination

import (
	"container/list"
	"context"
	"errors"
	"time"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// errTimeout is raised in the caller as it is, unless a handler answers otherwise.
var errTimeout error = &timeoutError{wire.Exception{Class: "asyncio.TimeoutError"}}

// timeoutError makes an exception comparable.
type timeoutError struct{ wire.Exception }

func (e *timeoutError) Unwrap() error { return e.Exception }

// line has the callers that wait for one thing, in the order in which they came. Whoever
// frees that thing takes it on their behalf, so a later caller cannot slip in before they wake.
type line struct{ waiters list.List }

type waiter struct {
	ctx context.Context
	// take tries for what it waits for, and reports whether it has all of that.
	take   func() bool
	served chan struct{}
}

func (l *line) empty() bool { return l.waiters.Len() == 0 }

// serve goes as far as the first waiter that must wait on, and reports whether any was served.
func (l *line) serve() (some bool) {
	for !l.empty() {
		switch first := l.waiters.Front(); {
		case first.Value.(*waiter).ctx.Err() != nil:
			l.waiters.Remove(first)
		case l.offer(first):
			some = true
		default:
			return some
		}
	}
	return some
}

// serveEach is for waiters that do not compete.
func (l *line) serveEach() {
	for place := l.waiters.Front(); place != nil; {
		next := place.Next()
		l.offer(place)
		place = next
	}
}

func (l *line) offer(place *list.Element) (served bool) {
	w := place.Value.(*waiter)
	if served = w.ctx.Err() == nil && w.take(); served {
		l.waiters.Remove(place)
		close(w.served)
	}
	return served
}

// wait returns nil once take has succeeded, which it tries at once and then whenever
// the line is served. A deadline of zero is none.
func (s *Service) wait(c Call, l *line, deadline time.Time, take func() bool) error {
	if take() {
		return nil
	}
	ctx, endWatch := c.Watch()
	if !deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, deadline, errTimeout)
		defer cancel()
	}
	w := &waiter{ctx, take, make(chan struct{})}
	place := l.waiters.PushBack(w)

	s.host.Lock.Unlock()
	select {
	case <-w.served:
	case <-ctx.Done():
	}
	endWatch()
	s.host.Lock.Lock()

	select {
	case <-w.served:
		return nil
	default:
		l.waiters.Remove(place)
		return context.Cause(ctx)
	}
}

// inTime answers whether a wait succeeded. Only a timeout is False, since
// `with lock:` ignores that answer and goes on.
func inTime(err error) (any, error) {
	if errors.Is(err, errTimeout) {
		return false, nil
	}
	return err == nil, err
}
