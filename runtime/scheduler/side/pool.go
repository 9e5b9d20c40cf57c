//go:build unix

// Package side runs the Python processes that do for the Go scheduler what only
// Python can: expand graphs, lay out shuffles and run users' code.
package side

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/python"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// maxProcesses is small because each takes the memory of Dask's imports.
const maxProcesses = 4

var errClosed = errors.New("the scheduler is closing")

// Config says how to run side processes.
type Config struct {
	Software spec.Software
	// Dir is a private folder.
	Dir string
	// Address and ID are the scheduler's.
	Address, ID string
	Log         io.Writer
}

// patience is how long a pool waits for things.
type patience struct {
	// busy is for a free process, before it starts another.
	busy time.Duration
	// idle is for more work, before it ends a process that is not the primary.
	idle time.Duration
	// abandoned is for work that nobody wants, before it kills the process.
	abandoned time.Duration
}

// Pool is the side processes of one scheduler. It is safe for concurrent use.
type Pool struct {
	config   Config
	source   python.Source
	hello    *Hello
	patience patience
	// life ends with Close, which then waits for the goroutines of running.
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// processes are in order of age. The first is the primary, where run_function leaves its effects.
	processes []*process
	waiters   []*waiter
	starting  bool
	// plugins are the requests that registered and removed scheduler plugins, which each process must see.
	plugins []wire.Value
}

// waiter is a caller that has no process yet.
type waiter struct {
	needsPrimary bool
	// overdue is set once it has waited long enough to be worth a new process.
	overdue bool
	// served is closed once process or err is set.
	served  chan struct{}
	process *process
	err     error
}

// Start runs the primary process. What the user can mend is a spec.Problem.
func Start(ctx context.Context, c Config) (*Pool, error) {
	source, err := python.Unpack(c.Dir)
	if err != nil {
		return nil, err
	}
	if c.Log == nil {
		c.Log = io.Discard
	}
	p := &Pool{config: c, source: source, patience: patience{busy: 200 * time.Millisecond, idle: time.Minute, abandoned: 5 * time.Second}}
	p.hello = &Hello{}
	primary, err := p.launch(ctx, p.hello)
	if err != nil {
		return nil, err
	}
	p.life, p.end = context.WithCancel(context.Background())
	p.mu.Lock()
	defer p.mu.Unlock()
	p.adopt(primary)
	return p, nil
}

// Hello is what the first process said of itself.
func (p *Pool) Hello() *Hello { return p.hello }

// Close ends all processes, and fails the calls that are under way.
func (p *Pool) Close() {
	p.mu.Lock()
	p.end()
	for _, proc := range slices.Clone(p.processes) {
		p.retire(proc)
	}
	p.failWaiters(errClosed)
	p.mu.Unlock()
	p.running.Wait()
}

// acquire waits for a process, which is the caller's until release.
func (p *Pool) acquire(ctx context.Context, needsPrimary bool) (*process, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	w := &waiter{needsPrimary: needsPrimary, served: make(chan struct{})}
	p.mu.Lock()
	p.waiters = append(p.waiters, w)
	p.serve()
	served := w.process != nil
	p.mu.Unlock()
	if served {
		return w.process, nil
	}

	defer time.AfterFunc(p.patience.busy, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		w.overdue = true
		p.serve()
	}).Stop()
	select {
	case <-w.served:
		return w.process, w.err
	case <-ctx.Done():
	}
	p.mu.Lock()
	p.waiters = slices.DeleteFunc(p.waiters, func(other *waiter) bool { return other == w })
	p.mu.Unlock()
	if w.process != nil {
		p.release(w.process)
	}
	return nil, ctx.Err()
}

func (p *Pool) release(proc *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-proc.Done():
		proc.broken = true
	default:
	}
	if proc.broken {
		p.retire(proc)
	} else {
		p.rest(proc)
	}
	p.serve()
}

// The methods below need p.mu.

// serve gives free processes to waiters, the oldest of each first, and starts another if that is called for.
func (p *Pool) serve() {
	if p.life.Err() != nil {
		p.failWaiters(errClosed)
		return
	}
	for age, proc := range p.processes {
		i := slices.IndexFunc(p.waiters, func(w *waiter) bool { return age == 0 || !w.needsPrimary })
		if proc.busy || i < 0 {
			continue
		}
		proc.busy, proc.primary, p.waiters[i].process = true, age == 0, proc
		close(p.waiters[i].served)
		p.waiters = slices.Delete(p.waiters, i, i+1)
	}
	if !p.starting && len(p.processes) < maxProcesses && slices.ContainsFunc(p.waiters, func(w *waiter) bool {
		return len(p.processes) == 0 || w.overdue && !w.needsPrimary
	}) {
		p.starting = true
		p.running.Go(p.grow)
	}
}

func (p *Pool) failWaiters(err error) {
	for _, w := range p.waiters {
		w.err = err
		close(w.served)
	}
	p.waiters = nil
}

func (p *Pool) adopt(proc *process) {
	p.processes = append(p.processes, proc)
	p.rest(proc)
	p.running.Go(func() {
		<-proc.Done()
		p.mu.Lock()
		defer p.mu.Unlock()
		// The caller that has a busy process explains its end.
		if !proc.busy {
			p.retire(proc)
			p.serve()
		}
	})
}

func (p *Pool) rest(proc *process) {
	proc.busy = false
	if slices.Index(p.processes, proc) <= 0 {
		return
	}
	if proc.expiry == nil {
		proc.expiry = time.AfterFunc(p.patience.idle, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if !proc.busy && slices.Index(p.processes, proc) > 0 {
				p.retire(proc)
			}
		})
	}
	proc.expiry.Reset(p.patience.idle)
}

func (p *Pool) retire(proc *process) {
	if i := slices.Index(p.processes, proc); i >= 0 {
		p.processes = slices.Delete(p.processes, i, i+1)
		idle := !proc.busy
		p.running.Go(func() { proc.stop(idle) })
	}
}
