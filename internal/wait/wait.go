// Package wait has the ways to wait that a context cuts short.
package wait

import (
	"context"
	"time"
)

// For reports whether the whole time passed before ctx ended.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Until asks at each interval until it is done, fails, or ctx ends.
func Until(ctx context.Context, interval time.Duration, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if !For(ctx, interval) {
			return ctx.Err()
		}
	}
}

// Signal wakes whoever waits on a channel with room for one, and never blocks.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Turn is a mutex whose wait ends with a context.
type Turn chan struct{}

// NewTurn returns one that is free.
func NewTurn() Turn { return make(Turn, 1) }

// Take returns the cause of ctx's end if that comes first.
func (t Turn) Take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Release ends a turn that was taken.
func (t Turn) Release() { <-t }

// Do runs use in its turn.
func (t Turn) Do(ctx context.Context, use func() error) error {
	if err := t.Take(ctx); err != nil {
		return err
	}
	defer t.Release()
	return use()
}
