//go:build unix

package side

import (
	"context"
	"errors"
	"time"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// use lends work a process that has all plugins. Once ctx ends, work has a while to finish, and then the process is killed.
func (p *Pool) use(ctx context.Context, needsPrimary bool, work func(*process) error) error {
	proc, err := p.acquire(ctx, needsPrimary)
	if err != nil {
		return err
	}
	defer p.release(proc)
	finished, killed := make(chan struct{}), make(chan bool, 1)
	unwatch := context.AfterFunc(ctx, func() {
		select {
		case <-finished:
			killed <- false
		case <-time.After(p.patience.abandoned):
			proc.Kill()
			killed <- true
		}
	})
	if err = p.replayPlugins(ctx, proc); err == nil {
		err = work(proc)
	}
	close(finished)
	if !unwatch() && <-killed {
		proc.broken = true
	}
	return err
}

func (p *Pool) replayPlugins(ctx context.Context, proc *process) error {
	for ; ; proc.plugins++ {
		var request wire.Value
		p.mu.Lock()
		behind := proc.plugins < len(p.plugins)
		if behind {
			request = p.plugins[proc.plugins]
		}
		p.mu.Unlock()
		if !behind {
			return nil
		} else if !request.Exists() {
			continue
		}
		// Python logs a plugin that raises, and a graph that needed it is tried on the primary.
		if _, err := proc.call(request); proc.broken {
			if ctx.Err() == nil {
				// It would otherwise kill each later process too.
				p.logf("The scheduler plugin %s is dropped: %v", request.Get("name"), err)
				p.mu.Lock()
				p.plugins[proc.plugins] = wire.Value{}
				p.mu.Unlock()
			}
			return err
		}
	}
}

// Call runs one RPC in Python, and returns its reply. What that raises is a
// wire.Remote, and the death of the process a wire.Exception.
func (p *Pool) Call(ctx context.Context, request any) (wire.Value, error) {
	type answer struct {
		reply wire.Value
		err   error
	}
	message, answered := wire.Encode(request), make(chan answer, 1)
	go func() {
		reply, err := p.call(ctx, message)
		answered <- answer{reply, err}
	}()
	select {
	case a := <-answered:
		return a.reply, a.err
	case <-ctx.Done():
		return wire.Value{}, ctx.Err()
	}
}

func (p *Pool) call(ctx context.Context, request wire.Value) (reply wire.Value, err error) {
	op := request.Get("op").Text()
	changesPlugins := op == "register_scheduler_plugin" || op == "unregister_scheduler_plugin"
	onPrimary := false
	work := func(proc *process) (err error) {
		onPrimary = proc.primary
		if reply, err = proc.call(request); err == nil && changesPlugins && !reply.Get("skipped").Bool() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.plugins = append(p.plugins, request)
			proc.plugins++
		}
		return err
	}
	err = p.use(ctx, changesPlugins || op == "run_function", work)
	// Only the primary has what run_function has set up.
	if _, raised := errors.AsType[wire.Remote](err); raised && !onPrimary {
		err = p.use(ctx, true, work)
	}
	return reply, err
}

// LayOutShuffle returns the pickled spec of a new run, and the addresses of the workers that get its outputs.
func (p *Pool) LayOutShuffle(ctx context.Context, order *state.ShuffleOrder) (spec wire.Value, addresses []string, err error) {
	request := wire.Map{"op": "lay_out_shuffle", "run": order.Run, "barrier": order.Barrier, "workers": order.Workers, "siblings": order.Siblings}
	reply, err := p.Call(ctx, request)
	// The death of a process must not fail a graph that is already running.
	if _, died := errors.AsType[wire.Exception](err); died {
		reply, err = p.Call(ctx, request)
	}
	if err != nil {
		return wire.Value{}, nil, err
	}
	return reply.Get("spec").Detach(), texts(reply.Get("addresses")), nil
}

func texts(list wire.Value) (all []string) {
	for item := range list.Items() {
		all = append(all, item.Text())
	}
	return all
}
