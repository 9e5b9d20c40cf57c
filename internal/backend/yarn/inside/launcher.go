package inside

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/rpc"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/staging"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

const (
	// News comes only in answer to a heartbeat, so they are quick after a change, and slow down from there.
	quickestBeat = 25 * time.Millisecond
	slowestBeat  = time.Second
	// nodeCalls bounds those that are under way at once.
	nodeCalls = 32
)

// launcher does the I/O that a book calls for. None of its methods waits for YARN.
type launcher struct {
	master *Master
	yarn   *hadoop.YARN
	// spawn runs a call to a node in the background, for as long as the master lives.
	spawn func(func(context.Context))

	changed, hurry, moved chan struct{}
	finishing             atomic.Bool
	delegation            delegation

	mu                     sync.Mutex
	book                   *book
	beatOutage, saveOutage error
}

var _ backend.Poller = (*launcher)(nil)

func newLauncher(ctx context.Context, master *Master, yarn *hadoop.YARN, book *book) *launcher {
	slots := make(chan struct{}, nodeCalls)
	return &launcher{
		master: master, yarn: yarn, book: book,
		changed: make(chan struct{}, 1), hurry: make(chan struct{}, 1), moved: make(chan struct{}, 1),
		spawn: func(call func(context.Context)) {
			go func() {
				slots <- struct{}{}
				defer func() { <-slots }()
				call(ctx)
			}()
		},
	}
}

// with changes the book, and wakes those who must hear of it.
func (l *launcher) with(change func(*book), wake ...chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(l.book)
	for _, c := range wake {
		wait.Signal(c)
	}
}

func (l *launcher) Changed() <-chan struct{} { return l.changed }

func (l *launcher) Exited(string, bool) { wait.Signal(l.hurry) }

func (l *launcher) Outage() (err error) {
	l.with(func(*book) { err = errors.Join(l.beatOutage, l.saveOutage) })
	return err
}

func (l *launcher) Start(_ context.Context, launches []backend.Launch) error {
	l.with(func(b *book) {
		for _, launch := range launches {
			b.add(launch)
		}
	}, l.hurry, l.changed)
	return nil
}

func (l *launcher) List(context.Context) (listed []backend.Replica, _ error) {
	l.with(func(b *book) { listed = b.list() })
	return listed, nil
}

func (l *launcher) Cancel(_ context.Context, names []string) error {
	var running []rpc.Container
	l.with(func(b *book) { running = b.cancel(names) }, l.hurry, l.changed)
	for _, c := range running {
		l.spawn(func(ctx context.Context) {
			if err := l.master.protocol.Stop(ctx, c); err != nil {
				l.with(func(b *book) {
					b.abandon(c.ID, fmt.Sprintf("%s was given back, since it could not be stopped: %v", c.ID, err))
				}, l.changed)
			}
			wait.Signal(l.hurry)
		})
	}
	return nil
}

func (l *launcher) Forget(_ context.Context, names []string) error {
	l.with(func(b *book) { b.forget(names) }, l.moved)
	return nil
}

func (l *launcher) Tail(ctx context.Context, name string) string {
	var at hadoop.Container
	l.with(func(b *book) {
		if r := b.replicas[name]; r != nil {
			at = r.location()
		}
	})
	if at.Node == "" {
		return ""
	}
	tail, err := l.yarn.Tail(ctx, at)
	if err != nil {
		return fmt.Sprintf("The head cannot read it; daskctl logs --replica %s may: %v", name, err)
	}
	return tail
}

// heartbeat returns when the attempt is over. It never waits for HDFS or a node.
func (l *launcher) heartbeat(ctx context.Context) error {
	for pause := quickestBeat; ; pause = min(slowestBeat, pause+pause/8) {
		more, err := l.beat(ctx)
		if errors.Is(err, rpc.ErrUnregistered) && !l.finishing.Load() {
			_, err = l.master.register(ctx)
		}
		if errors.Is(err, rpc.ErrAttemptGone) {
			return err
		}
		l.with(func(*book) { l.beatOutage = err })
		if more {
			continue
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-l.hurry:
			pause = quickestBeat
		case <-time.After(pause):
		}
	}
}

// beat reports whether there is more to send.
func (l *launcher) beat(ctx context.Context) (more bool, err error) {
	var sent request
	l.with(func(b *book) { sent = b.nextRequest() })
	allocation, err := l.master.protocol.Allocate(ctx, sent.asks, sent.releases)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		if !l.book.failed(sent, err) {
			return false, err
		}
		wait.Signal(l.changed)
		return true, nil
	}
	news := l.book.answered(sent, allocation)
	for _, r := range news.granted {
		launch, c := *r.launch, r.container
		r.launch = nil
		l.spawn(func(ctx context.Context) {
			if err := l.start(ctx, c, launch); err != nil {
				l.with(func(b *book) { b.abandon(c.ID, fmt.Sprintf("%s could not be started: %v", c.ID, err)) }, l.changed, l.hurry)
			}
		})
		wait.Signal(l.moved)
	}
	for r, ended := range news.ended {
		at := r.location()
		l.spawn(func(ctx context.Context) {
			tail := l.lastWords(ctx, at, ended)
			l.with(func(*book) { r.bury(ended, tail) }, l.changed)
		})
	}
	if news.changed {
		wait.Signal(l.changed)
		wait.Signal(l.hurry)
	}
	return l.book.unsent() >= 0, nil
}

// lastWords falls back on YARN's own copy of the log's end, since under Kerberos a token opens no node's web pages.
func (l *launcher) lastWords(ctx context.Context, at hadoop.Container, ended rpc.Ended) string {
	tail, err := l.yarn.Tail(ctx, at)
	if err != nil {
		return hadoop.Tidy(ended.Diagnostics)
	}
	return tail
}

// savePlacements may lag, since the next attempt gives back any container that it does not find there.
func (l *launcher) savePlacements(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.moved:
		}
		var placements []staging.Placement
		l.with(func(b *book) { placements = b.placements() })
		err := staging.Placed.Write(ctx, l.master.dir, placements)
		l.with(func(*book) { l.saveOutage = err })
		if err != nil {
			wait.Signal(l.moved)
			wait.For(ctx, time.Second)
		}
	}
}
