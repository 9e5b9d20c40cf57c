//go:build unix

// Package scheduler is Dask's scheduler in Go: a server around the state machine in
// package state, with the Python of package side for what only Dask's code can do.
//
// One lock guards all of it. Nothing waits for a peer or for Python while it holds that.
package scheduler

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/wait"
	"github.com/daskform/terraform-provider-dask/runtime/control"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
	"github.com/daskform/terraform-provider-dask/runtime/scheduler/coordination"
	"github.com/daskform/terraform-provider-dask/runtime/scheduler/side"
	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// lookAgain is how often a call that waits for the cluster to change looks at it.
const lookAgain = 20 * time.Millisecond

type server struct {
	// These never change.
	id       string
	started  float64
	info     engine.Info
	dask     *side.Hello
	side     *side.Pool
	identity *pki.Identity
	dialer   *dialer
	logger   *logbook
	calls    map[string]handler
	// ctx ends with the scheduler.
	ctx context.Context
	end context.CancelCauseFunc

	loads chan control.Load
	// changed asks for an observation at once, and tendNow for a look at drains.
	changed, tendNow signal

	mu      sync.Mutex
	state   *state.State
	clients map[string]*client
	byName  map[string]*worker
	plugins []plugin
	topics  topics
	shared  *coordination.Service
	graphs  pendingGraphs
	scatter scatters
	drains  []drainGroup
	losses  []control.Loss
	warned  engine.Warnings
	vigil   vigil
	// room spares each message an allocation.
	room [8]engine.Run
	// mostUnsent is the constant, except in tests.
	mostUnsent int

	// These are at clients' request.
	taskStream    taskStream
	collections   map[string]*metadataCollection
	samples       map[string][]memorySample
	idle          idleness
	managesMemory bool
}

// Starter runs the scheduler in this process. dir is a private folder for its Python.
func Starter(dir string, logger hclog.Logger) engine.StartScheduler {
	return func(ctx context.Context, config engine.SchedulerConfig) (engine.Scheduler, error) {
		identity, err := pki.NewIdentity(config.Credentials)
		if err != nil {
			return nil, err
		}
		s := &server{
			id: "Scheduler-" + strings.ToLower(rand.Text()), started: now(), identity: identity, logger: &logbook{Logger: logger},
			loads: make(chan control.Load), changed: newSignal(), tendNow: newSignal(),
			clients: map[string]*client{}, byName: map[string]*worker{},
			graphs: pendingGraphs{batches: map[uint64]bool{}, desires: map[*state.Client]map[wire.Key]bool{}}, mostUnsent: mostUnsent,
		}
		s.ctx, s.end = context.WithCancelCause(context.WithoutCancel(ctx))
		if err := s.start(ctx, dir, config); err != nil {
			s.end(err)
			return nil, err
		}
		return s, nil
	}
}

func (s *server) start(ctx context.Context, dir string, config engine.SchedulerConfig) error {
	listeners, err := s.listen(config)
	if err != nil {
		return err
	}
	s.side, err = side.Start(ctx, side.Config{Software: config.Software, Dir: dir, Address: s.info.Address, ID: s.id, Log: os.Stderr})
	if err != nil {
		return err
	}
	s.dask = s.side.Hello()
	if s.info.Versions = s.dask.Versions; s.dask.ContactAddress != "" {
		s.info.Address = s.dask.ContactAddress
	}
	s.state = state.New(s.dask.State, outbox{})
	s.dialer = newDialer(s.identity.Dialer(pki.Replica), s.dask)
	s.plugins = []plugin{{"shuffle", s.dask.ShufflePlugin}}
	s.startCoordination()
	s.calls = s.allCalls()
	for request := range s.dask.WorkerPlugins.Items() {
		// With no worker yet, this cannot fail.
		_, _ = s.addPlugin(request)
	}
	s.startMemoryManager()

	for _, listener := range listeners {
		go s.accept(listener)
	}
	go s.report()
	go s.reportActivity(config.Watch)
	go s.tend()
	s.every(vigilInterval, s.restartSilentWorkers)
	s.every(time.Second, s.cutOffStalledPeers)
	if s.dask.Stealing {
		s.every(s.dask.StealInterval, s.state.Steal)
	}
	s.logger.Info("the scheduler has started", "address", s.info.Address)
	return nil
}

func (s *server) Info() engine.Info          { return s.info }
func (s *server) Loads() <-chan control.Load { return s.loads }
func (s *server) Err() error                 { return context.Cause(s.ctx) }

func (s *server) Renew(bundle pki.Bundle) {
	if err := s.identity.Renew(bundle); err != nil {
		s.logger.Error("the scheduler keeps its old certificate", "error", err)
	}
}

func (s *server) Close() {
	s.end(errors.New("the scheduler was closed"))
	s.side.Close()
}

// now is in seconds since 1970, as Dask's times are.
func now() float64 { return float64(time.Now().UnixMicro()) / 1e6 }

func (s *server) lock() {
	s.mu.Lock()
	s.state.Now = now()
}

// unlock first gives out the tasks that have become ready.
func (s *server) unlock() {
	s.state.Dispatch()
	s.mu.Unlock()
}

// with runs f under the lock.
func (s *server) with(f func()) {
	s.lock()
	defer s.unlock()
	f()
}

// await tries a condition under the lock until it holds, and reports whether that was before ctx ended.
func (s *server) await(ctx context.Context, condition func() bool) (holds bool) {
	for {
		if s.with(func() { holds = condition() }); holds || !wait.For(ctx, lookAgain) {
			return holds
		}
	}
}

// every runs f under the lock at an interval.
func (s *server) every(interval time.Duration, f func()) {
	go func() {
		for wait.For(s.ctx, interval) {
			s.with(f)
		}
	}()
}

// signal wakes one goroutine, however often it is raised meanwhile.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() { wait.Signal(s) }

// wait returns at the signal or after some time, and is false if ctx ends first.
func (s signal) wait(ctx context.Context, atMost time.Duration) bool {
	select {
	case <-s:
	case <-time.After(atMost):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
