package head

import (
	"context"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
)

const (
	// pollInterval catches edits that came with no nudge, and renews certificates.
	pollInterval = time.Second
	// A step looks at each replica, so one for each replica's news would cost the square of their number.
	// This gap after it keeps steps to a small share of the time. It goes by size, since a step's
	// own time is mostly the backend's, and that must not slow a small cluster.
	gapPerReplica = 100 * time.Microsecond
)

// news is what calls for a step.
type news struct {
	relist, poll, reread bool
	// refreshes are to be closed after it.
	refreshes []chan struct{}
}

// alarms are the sources of news that the loop itself sets up.
type alarms struct {
	poll, wake   <-chan time.Time
	storeChanged <-chan struct{}
}

func (h *head) loop(ctx context.Context) error {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	wake := time.NewTimer(0)
	defer wake.Stop()
	sources := alarms{poll: poll.C, wake: wake.C}
	if watcher, able := h.Store.(backend.Watcher); able {
		sources.storeChanged = watcher.Changed()
	}
	for {
		n, err := h.gather(ctx, sources, time.Now().Add(min(pollInterval, gapPerReplica*time.Duration(len(h.listed)))))
		if err != nil {
			return err
		}
		if n.relist {
			h.relist(ctx)
		}
		if n.reread {
			// One read serves all who have asked by now, and any change that was signalled.
			n.refreshes = append(n.refreshes, drain(h.refresh)...)
			drain(sources.storeChanged)
		}
		if n.poll || n.reread {
			if err := h.poll(ctx, n.reread || sources.storeChanged == nil || len(h.outages) > 0); err != nil {
				return err
			}
		}

		wake.Stop()
		if at := h.step(ctx); !at.IsZero() {
			wake.Reset(time.Until(at))
		}
		for _, refreshed := range n.refreshes {
			close(refreshed)
		}
	}
}

// gather waits for news, and takes all that comes until the earliest time for a step.
func (h *head) gather(ctx context.Context, sources alarms, earliest time.Time) (n news, err error) {
	loads := h.scheduler.Loads()
	for due := (<-chan time.Time)(nil); ; {
		select {
		case <-ctx.Done():
			return n, context.Cause(ctx)
		case <-due:
			return n, nil
		case load, open := <-loads:
			if !open {
				return n, h.scheduler.Err()
			}
			// Each tells of the time since the one before, so none may take another's place.
			h.load, loads = load, nil
		case <-h.Launcher.Changed():
			n.relist = true
		case <-h.roster.changed:
		case <-sources.wake:
		case <-sources.poll:
			n.poll = true
		case <-sources.storeChanged:
			n.reread = true
		case refreshed := <-h.refresh:
			n.reread, n.refreshes = true, append(n.refreshes, refreshed)
		}
		if due == nil {
			due = time.After(time.Until(earliest))
		}
	}
}

func drain[T any](c <-chan T) (ready []T) {
	for {
		select {
		case item := <-c:
			ready = append(ready, item)
		default:
			return ready
		}
	}
}
