//go:build unix

package python

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
)

const (
	memoryInterval = 100 * time.Millisecond
	// stopPatience is the time that worker plugins get for their teardown.
	stopPatience = 5 * time.Second
)

// worker is a child process: a stock Dask worker, or the host of a Go worker.
type worker struct {
	config     engine.WorkerConfig
	dir        string
	drive      Driver
	driving    sync.WaitGroup
	registered chan struct{}
	ended      chan struct{}
	death      *spec.Problem

	stopping context.Context
	stop     context.CancelFunc
	// process is nil until there is one.
	process atomic.Pointer[Process]
	// killedAt is the memory that it used when it was killed for that.
	killedAt atomic.Uint64

	// Python takes no other message before its start, so renewals wait for that.
	mu      sync.Mutex
	started bool
}

// Workers starts workers as children of this process, each in a folder below
// dir. Those that start together are forked from the first of them.
func Workers(dir string, drive Driver) (engine.StartWorker, error) {
	reserveThreads()
	source, err := Unpack(dir)
	var starting families
	return func(config engine.WorkerConfig) (engine.Worker, error) {
		w := &worker{config: config, drive: drive, dir: filepath.Join(dir, config.Name), registered: make(chan struct{}), ended: make(chan struct{})}
		if err := os.MkdirAll(w.dir, 0o700); err != nil {
			return nil, err
		}
		w.stopping, w.stop = context.WithCancel(context.Background())
		command := Command{
			Role: "worker", Python: config.Software.Python, Env: Environ(os.Environ(), config.Software.Env),
			OutlivesSignals: config.SharesSignals, Log: config.Log, LogPrefix: "[" + config.Name + "] ",
		}
		if config.Engine == spec.EngineGo {
			command.Role = "host"
		}
		place := starting.join(w.stopping, kind{command.Role, config.Software, config.HeadVersions, config.SharesSignals}, command)
		go func() {
			defer close(w.ended)
			w.death = w.live(source, command, place)
			_ = RemoveScratch(w.dir) // the replica's whole folder goes with it at the latest
		}()
		return w, nil
	}, err
}

// live sees the worker through from before it has a process, and says why it died.
func (w *worker) live(source Source, command Command, place member) *spec.Problem {
	p := place.awaitFork()
	forked := p != nil
	var err error
	if !forked {
		if err = w.stopping.Err(); err == nil {
			p, err = source.Start(command)
		}
		if err != nil {
			place.forkOthers(nil)
			return w.judgeStart(err)
		}
	}
	w.process.Store(p)
	defer context.AfterFunc(w.stopping, func() { w.end(p) })()
	if !forked {
		if err := w.greet(p); err != nil {
			place.forkOthers(nil)
			return w.judge(p, "", err)
		}
		place.forkOthers(p)
	}
	defer w.driving.Wait()
	reason, err := w.converse(p)
	return w.judge(p, reason, err)
}

// greet waits until a new interpreter has imported the same Dask as the head.
func (w *worker) greet(p *Process) error {
	versions, err := p.Greet(w.config.Software.Config)
	if err != nil {
		return err
	}
	if mismatch := versions.Mismatch(w.config.HeadVersions); mismatch != nil {
		p.Kill()
		return *mismatch
	}
	return nil
}

// converse follows the worker until its link ends, and returns its reason for closing, if it gave one.
func (w *worker) converse(p *Process) (reason string, err error) {
	if err := w.sendStart(p); err != nil {
		return "", err
	}
	for {
		message, err := p.Expect()
		switch {
		case err != nil:
			return reason, err
		case message.Op == "limit" && message.Bytes > 0:
			go w.enforce(p, message.Bytes)
		case message.Op == "registered":
			close(w.registered)
		case message.Op == "closing" && reason == "":
			reason = message.Reason
			time.AfterFunc(stopPatience, p.Kill)
		}
	}
}

func (w *worker) sendStart(p *Process) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.started = true
	c := w.config
	err := p.Send("start", Fields{
		"name": c.Name, "directory": w.dir, "scheduler": c.Scheduler, "nanny": c.Nanny, "host": c.Host,
		"threads": c.Threads, "memory_limit": c.MemoryLimit, "resources": c.Resources, "credentials": c.Credentials,
		"first_port": c.Ports.First, "last_port": c.Ports.Last,
		"labels": Fields{"pool": c.Pool, "replica": c.Replica, "exclusive": c.Exclusive},
	})
	if err == nil && c.Engine == spec.EngineGo {
		err = w.connectHost(p, c)
	}
	return err
}

// enforce goes by RSS, as Dask does. That counts the pages shared since a fork
// in full, so a worker has the same room however it was started.
func (w *worker) enforce(p *Process, limit uint64) {
	ticker := time.NewTicker(memoryInterval)
	defer ticker.Stop()
	watched := &process.Process{Pid: int32(p.Pid())}
	for {
		select {
		case <-p.Done():
			return
		case <-ticker.C:
		}
		if memory, err := watched.MemoryInfo(); err == nil && memory.RSS > limit {
			w.killedAt.Store(memory.RSS)
			p.Kill()
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (w *worker) Registered() <-chan struct{} { return w.registered }

func (w *worker) Wait() *spec.Problem {
	<-w.ended
	return w.death
}

func (w *worker) Stop() {
	w.stop()
	<-w.ended
}

func (w *worker) end(p *Process) {
	if !isClosed(w.registered) {
		p.Kill()
		return
	}
	time.AfterFunc(stopPatience, p.Kill)
	_ = p.Send("stop", nil) // fails only if it has ended
}

func (w *worker) Tail() string {
	if p := w.process.Load(); p != nil {
		return p.Tail()
	}
	return ""
}

func (w *worker) Renew(bundle pki.Bundle) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.config.Credentials = bundle
	if w.started {
		// A task that holds the GIL keeps Python from reading, and the replica must not wait for it.
		go func() { _ = w.process.Load().Send("renew", Fields{"credentials": bundle}) }()
	}
}
