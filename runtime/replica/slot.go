package replica

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/api"
	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
)

const (
	// A worker that stays registered for stableAfter is no longer in a crash loop.
	stableAfter = 10 * time.Second
	// crashLoopDeaths is one more than a single bad task causes under Dask's
	// default allowed-failures: that task is the user's error, not the pool's.
	crashLoopDeaths = 5
	maxRestartDelay = 30 * time.Second
	reportedDeaths  = 10
)

// slot is the place of one worker, which outlives each process in it.
type slot struct {
	replica *replica
	index   int
	name    string
	nanny   net.Listener
	// crashLoop is guarded by the replica's mutex.
	crashLoop *spec.Problem

	mu     sync.Mutex
	worker engine.Worker
}

func (s *slot) run(ctx context.Context, scheduler api.Scheduler) {
	s.setCrashLoop(nil)
	for deaths := 0; s.awaitLeave(ctx); {
		stable, death := s.runWorker(ctx, scheduler)
		if stable {
			deaths = 0
		}
		if death == nil || ctx.Err() != nil {
			continue
		}
		deaths++
		s.replica.Logger.Error("a worker died", "code", death.Code, "cause", death.Message)
		if !s.replica.noteDeath(*death) {
			s.replica.end(*death)
			return
		}
		if deaths >= crashLoopDeaths {
			loop := *death
			loop.Message = fmt.Sprintf("a worker has died %d times in a row, each within %s of its start: %s", deaths, stableAfter, death.Message)
			s.setCrashLoop(&loop)
			wait.For(ctx, min(maxRestartDelay, time.Second<<min(deaths-crashLoopDeaths, 5)))
		}
	}
}

// awaitLeave waits until a worker may be started, and is false if none ever may.
func (s *slot) awaitLeave(ctx context.Context) bool {
	s.replica.mu.Lock()
	mayStart := s.replica.mayStart
	s.replica.mu.Unlock()
	select {
	case <-ctx.Done():
	case <-mayStart:
	}
	return ctx.Err() == nil
}

// runWorker sees one process through, and says whether it lived long and why it died.
func (s *slot) runWorker(ctx context.Context, scheduler api.Scheduler) (stable bool, death *spec.Problem) {
	worker, err := s.start(scheduler)
	if err != nil {
		problem, ok := errors.AsType[spec.Problem](err)
		if !ok {
			problem = spec.Problem{Code: spec.WorkerDied, Message: fmt.Sprintf("worker %s could not be started: %v", s.name, err)}
		}
		return false, &problem
	}
	defer context.AfterFunc(ctx, worker.Stop)()
	ended := make(chan *spec.Problem, 1)
	go func() { ended <- worker.Wait() }()

	registered := worker.Registered()
	var settled <-chan time.Time
	for {
		select {
		case <-registered:
			registered, settled = nil, time.After(stableAfter)
			s.replica.mu.Lock()
			s.replica.joined = true
			s.replica.mu.Unlock()
		case <-settled:
			stable = true
			s.setCrashLoop(nil)
		case death := <-ended:
			return stable, death
		}
	}
}

func (s *slot) start(scheduler api.Scheduler) (worker engine.Worker, err error) {
	r, launch := s.replica, s.replica.Launch
	// The lock keeps a renewal from falling between reading the credentials and having a worker.
	s.mu.Lock()
	defer s.mu.Unlock()
	r.mu.Lock()
	credentials := r.credentials
	r.mu.Unlock()
	s.worker, err = r.StartWorker(engine.WorkerConfig{
		Engine: scheduler.Engine, Name: s.name, Pool: launch.Pool.Name, Replica: launch.Name, Exclusive: launch.Pool.Exclusive,
		Software: workerSoftware(launch, scheduler.Software, s.index), HeadVersions: scheduler.Versions,
		Scheduler: scheduler.Address, Nanny: s.nannyAddress(), Host: r.Host, Ports: r.Ports, SharesSignals: r.SharesSignals,
		Threads: launch.Pool.Threads, MemoryLimit: launch.Pool.WorkerMemory(), Resources: launch.Pool.WorkerResources(),
		Credentials: credentials, Identity: r.identity, Log: r.WorkerLog,
	})
	return s.worker, err
}

func (s *slot) current() engine.Worker {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.worker
}

func (s *slot) renew(bundle pki.Bundle) {
	if worker := s.current(); worker != nil {
		worker.Renew(bundle)
	}
}

func (s *slot) setCrashLoop(problem *spec.Problem) {
	r := s.replica
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.crashLoop == problem {
		return
	}
	s.crashLoop, r.report.CrashLoop = problem, nil
	for _, other := range r.slots {
		if other.crashLoop != nil {
			r.report.CrashLoop = other.crashLoop
		}
	}
	r.interrupt()
}

// noteDeath reports a death, unless no worker has ever joined this head: then
// the replica has failed to start, and holds no data that its end would lose.
func (r *replica) noteDeath(death spec.Problem) (noted bool) {
	r.update(func() {
		if noted = r.joined; noted {
			earlier := r.report.Deaths[max(0, len(r.report.Deaths)-reportedDeaths+1):]
			// A report in flight shares the old slice, so this makes a new one.
			r.report.Deaths = slices.Concat(earlier, []spec.Problem{death})
			r.report.DeathCount++
		}
	})
	return noted
}
