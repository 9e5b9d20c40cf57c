// Package replica is `daskd replica`. It takes the place of Dask's nanny for
// the workers of one replica, and answers to the head.
package replica

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/daskform/terraform-provider-dask/internal/api"
	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
)

const (
	// evictionMargin lets the head force a drain before the replica stops waiting for it.
	evictionMargin = 30 * time.Second
	maxRetryDelay  = time.Second
)

// Config is what a backend gives a replica.
type Config struct {
	Launch backend.Launch
	// Unfit is why no worker can run in this place. The replica only passes it on to the head.
	Unfit error
	// Host and Ports are where workers and nannies listen.
	Host     string
	Ports    spec.Ports
	DialHead func(context.Context) (net.Conn, error)
	// Evicted is closed when the replica is told to end, as by SIGTERM.
	Evicted <-chan struct{}
	// SharesSignals means that the workers are sent that signal too.
	SharesSignals bool
	StartWorker   engine.StartWorker
	Logger        hclog.Logger
	// WorkerLog takes the workers' output.
	WorkerLog io.Writer
}

type replica struct {
	Config
	identity *pki.Identity
	head     *api.Client
	slots    []*slot
	// end stops the replica, with the cause that Run returns.
	end context.CancelCauseFunc

	mu          sync.Mutex
	credentials pki.Bundle
	report      api.Report
	// interrupt abandons the report in flight, so that a newer one goes at once.
	interrupt context.CancelFunc
	// mayStart is closed while the head is in touch and wants workers.
	mayStart chan struct{}
	// joined is whether a worker has registered under this head.
	joined bool
}

var errStopped = errors.New("stopped")

// Run supervises the workers until the head stops the replica, and otherwise says why it gave up.
func Run(ctx context.Context, config Config) error {
	identity, err := pki.NewIdentity(config.Launch.Credentials)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	pool := config.Launch.Pool
	r := &replica{
		Config: config, identity: identity, head: api.NewClient(identity, config.DialHead), end: end,
		credentials: config.Launch.Credentials, interrupt: func() {}, mayStart: make(chan struct{}),
		report: api.Report{Orders: api.Orders{DeathTimeout: pool.DeathTimeout.Value(), DrainTimeout: pool.DrainTimeout.Value()}},
	}
	defer r.head.Close()
	if config.Unfit != nil {
		end(config.Unfit)
	}
	for index := 0; index < pool.Processes && ctx.Err() == nil; index++ {
		s, err := r.newSlot(index)
		if err != nil {
			end(err)
			break
		}
		defer s.nanny.Close()
		r.slots = append(r.slots, s)
	}

	go r.awaitEviction(ctx)
	r.follow(ctx)

	cause := context.Cause(ctx)
	if errors.Is(cause, errStopped) {
		return nil
	}
	if problem, ok := errors.AsType[spec.Problem](cause); ok {
		r.reportFatal(context.WithoutCancel(ctx), problem)
		return errors.New(problem.Message) // its log tail is in the log already
	}
	return cause
}

// follow reports to the head and obeys it, until the replica ends.
func (r *replica) follow(ctx context.Context) {
	stopWorkers := func() {}
	defer func() { stopWorkers() }()
	var lostAt time.Time
	for ctx.Err() == nil {
		assignment, report, err := r.exchange(ctx)
		switch {
		case errors.Is(err, context.Canceled):
		case err != nil:
			if lostAt.IsZero() {
				lostAt = time.Now()
				r.Logger.Warn("cannot reach the head", "error", err, "giving_up_in", report.Orders.DeathTimeout)
			}
			r.endureOutage(ctx, time.Since(lostAt), report, err)
		case assignment.Orders.Stop:
			r.Logger.Info("stopping, as the head asks")
			r.end(errStopped)
		default:
			lostAt = time.Time{}
			if assignment.Scheduler != nil {
				// Stock workers cannot move to another scheduler.
				stopWorkers()
				r.update(func() { r.report, r.joined = api.Report{Sequence: r.report.Sequence, Evicted: r.report.Evicted}, false })
			}
			r.accept(assignment)
			if assignment.Scheduler != nil {
				r.Logger.Info("joining", "scheduler", assignment.Scheduler.Address)
				stopWorkers = r.runWorkers(ctx, *assignment.Scheduler)
			}
		}
	}
}

func (r *replica) exchange(ctx context.Context) (*api.Assignment, api.Report, error) {
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	r.mu.Lock()
	r.interrupt = interrupt
	r.report.Sequence++
	r.report.Renew = r.credentials.Due(time.Now())
	report := r.report
	r.mu.Unlock()
	if len(r.slots) > 0 {
		report.Address = r.slots[0].nanny.Addr().String()
	}

	assignment, err := r.head.Report(ctx, report)
	if err != nil && ctx.Err() != nil {
		err = context.Canceled
	}
	return assignment, report, err
}

func (r *replica) endureOutage(ctx context.Context, lasted time.Duration, report api.Report, cause error) {
	r.allowStarts(false)
	switch {
	case report.Evicted:
		r.Logger.Info("stopping: there is no head to drain this replica")
		r.end(errStopped)
	case lasted >= report.Orders.DeathTimeout:
		r.end(fmt.Errorf("the head could not be reached for death_timeout, %s: %w", report.Orders.DeathTimeout, cause))
	default:
		wait.For(ctx, min(maxRetryDelay, 50*time.Millisecond+lasted/10))
	}
}

func (r *replica) accept(assignment *api.Assignment) {
	if bundle := assignment.Credentials; bundle != nil {
		if err := r.identity.Renew(*bundle); err != nil {
			r.end(err)
			return
		}
		r.update(func() { r.credentials = *bundle })
		for _, s := range r.slots {
			s.renew(*bundle)
		}
	}
	r.update(func() { r.report.Orders = assignment.Orders })
	r.allowStarts(!assignment.Orders.Hold)
}

// update changes the replica's state, and has the head hear of it at once.
func (r *replica) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	r.interrupt()
}

func (r *replica) allowStarts(allow bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	select {
	case <-r.mayStart:
		if !allow {
			r.mayStart = make(chan struct{})
		}
	default:
		if allow {
			close(r.mayStart)
		}
	}
}

// runWorkers keeps each slot filled until the function that it returns is called.
func (r *replica) runWorkers(ctx context.Context, scheduler api.Scheduler) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var slots sync.WaitGroup
	for _, s := range r.slots {
		slots.Go(func() { s.run(ctx, scheduler) })
	}
	return func() {
		cancel()
		slots.Wait()
	}
}

func (r *replica) awaitEviction(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-r.Evicted:
	}
	r.Logger.Info("told to end; asking the head for a drain")
	var patience time.Duration
	r.update(func() { r.report.Evicted, patience = true, r.report.Orders.DrainTimeout+evictionMargin })
	wait.For(ctx, patience)
	r.end(errStopped)
}

func (r *replica) reportFatal(ctx context.Context, problem spec.Problem) {
	r.update(func() { r.report.Fatal = &problem })
	if _, _, err := r.exchange(ctx); err != nil {
		r.Logger.Warn("could not tell the head why this replica ends", "error", err)
	}
}
