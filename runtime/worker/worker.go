//go:build unix

// Package worker is Dask's worker in Go: a server around the state machine in package
// state. It speaks to the scheduler, and tells a Python host what to run and to fetch.
// Objects never pass through it. daskd/host in package python is the other side.
//
// One lock guards all of it. Nothing waits for the scheduler or for Python while it holds that.
package worker

import (
	"context"
	"crypto/tls"
	"math"
	"sync"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
	"github.com/daskform/terraform-provider-dask/runtime/python"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
	"github.com/daskform/terraform-provider-dask/runtime/worker/state"
)

// lastWords is the time that the scheduler gets to take what an ended host had said.
const lastWords = time.Second

type worker struct {
	// ctx ends with the host.
	ctx       context.Context
	scheduler string
	tls       *tls.Config
	pid       int
	// reports takes the host's metrics to the heartbeat.
	reports chan wire.Value

	mu sync.Mutex
	// state and stream are nil until the scheduler has taken the worker.
	state               *state.State
	stream              *wire.Conn
	toHost, toScheduler outlet
	// alarm rings at due, for the state's deadline.
	alarm  *time.Timer
	due    float64
	inputs []state.Input
}

// Drive is a python.Driver.
func Drive(config engine.WorkerConfig, host python.Host) {
	ctx, end := context.WithCancel(context.Background())
	defer end()
	w := &worker{
		ctx: ctx, scheduler: config.Scheduler, tls: config.Identity.Dialer(pki.Scheduler), pid: host.Pid,
		reports: make(chan wire.Value, 1), toHost: newOutlet(), toScheduler: newOutlet(), due: math.Inf(1),
	}
	w.alarm = time.AfterFunc(math.MaxInt64, func() { w.with(func() { w.due = math.Inf(1) }) })
	defer w.alarm.Stop()
	orders := wire.NewConn(host.Orders)
	go w.deliver(&w.toHost, orders)
	go w.answerQuestions(wire.NewConn(host.Questions))
	for news, err := orders.Receive(); err == nil; news, err = orders.Receive() {
		w.with(func() { w.takeNews(news) })
	}

	end()
	w.mu.Lock()
	stream := w.stream
	w.mu.Unlock()
	if stream != nil {
		defer stream.HangUp()
		select {
		case <-w.toScheduler.closed:
		case <-time.After(lastWords):
		}
	}
}

// with runs f under the lock, and then sends what follows from it. It does nothing for a worker that is not registered.
func (w *worker) with(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.state == nil {
		return
	}
	w.state.Now = now()
	f()
	w.state.Dispatch()
	w.toHost.flush()
	w.toScheduler.flush()
	if due := w.state.Deadline(); due < w.due && w.ctx.Err() == nil {
		w.due = due
		w.alarm.Reset(time.Duration((due - w.state.Now) * float64(time.Second)))
	}
}

var began = time.Now()

// now is in seconds since 1970, and never goes back.
func now() float64 { return float64(began.UnixMicro())/1e6 + time.Since(began).Seconds() }
