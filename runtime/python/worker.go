//go:build unix

package python

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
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

// plannedEnds are the reasons with which a stock worker closes when it was asked to.
var plannedEnds = []string{
	"daskd-stop", "scheduler-remove-worker", "scheduler-close-worker", "scheduler-close",
	"worker-close", "worker-close-gracefully", "worker-lifetime-reached", "worker-heartbeat-missing",
}

// worker is a stock Dask worker in a child process.
type worker struct {
	*Process
	config     engine.WorkerConfig
	dir        string
	registered chan struct{}
	ended      chan struct{}
	death      *spec.Problem

	stopping atomic.Bool
	// killedAt is the memory that it used when it was killed for that.
	killedAt atomic.Uint64

	// Python takes no other message before its start, so renewals wait for that.
	mu      sync.Mutex
	started bool
}

// Workers starts workers as children of this process, each in a folder below dir.
func Workers(dir string) (engine.StartWorker, error) {
	source, err := Unpack(dir)
	return func(config engine.WorkerConfig) (engine.Worker, error) {
		w := &worker{config: config, dir: filepath.Join(dir, config.Name), registered: make(chan struct{}), ended: make(chan struct{})}
		err := os.MkdirAll(w.dir, 0o700)
		if err != nil {
			return nil, err
		}
		w.Process, err = source.Start(Command{
			Role: "worker", Python: config.Software.Python, Env: Environ(os.Environ(), config.Software.Env),
			Log: config.Log, LogPrefix: "[" + config.Name + "] ",
		})
		if err != nil {
			return nil, err
		}
		go func() {
			defer close(w.ended)
			w.death = w.judge(w.converse())
			_ = RemoveScratch(w.dir) // the replica's whole folder goes with it at the latest
		}()
		return w, nil
	}, err
}

// converse follows the worker until its link ends, and returns its reason for closing, if it gave one.
func (w *worker) converse() (reason string, err error) {
	versions, err := w.Greet(w.config.Software.Config)
	if err != nil {
		return "", err
	}
	if mismatch := versions.Mismatch(w.config.HeadVersions); mismatch != nil {
		w.Kill()
		return "", *mismatch
	}
	if err := w.sendStart(); err != nil {
		return "", err
	}
	for {
		message, err := w.Expect()
		switch {
		case err != nil:
			return reason, err
		case message.Op == "limit" && message.Bytes > 0:
			go w.enforce(message.Bytes)
		case message.Op == "registered":
			close(w.registered)
		case message.Op == "closing" && reason == "":
			reason = message.Reason
			time.AfterFunc(stopPatience, w.Kill)
		}
	}
}

func (w *worker) sendStart() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.started = true
	c := w.config
	return w.Send("start", Fields{
		"name": c.Name, "directory": w.dir, "scheduler": c.Scheduler, "nanny": c.Nanny, "host": c.Host,
		"threads": c.Threads, "memory_limit": c.MemoryLimit, "resources": c.Resources, "credentials": c.Credentials,
		"labels": Fields{"pool": c.Pool, "replica": c.Replica, "exclusive": c.Exclusive},
	})
}

func (w *worker) enforce(limit uint64) {
	ticker := time.NewTicker(memoryInterval)
	defer ticker.Stop()
	watched := &process.Process{Pid: int32(w.Pid())}
	for {
		select {
		case <-w.Done():
			return
		case <-ticker.C:
		}
		if memory, err := watched.MemoryInfo(); err == nil && memory.RSS > limit {
			w.killedAt.Store(memory.RSS)
			w.Kill()
		}
	}
}

func (w *worker) judge(reason string, cause error) *spec.Problem {
	name := "worker " + w.config.Name
	problem := w.Explain(name, spec.WorkerDied, cause)
	registered := isClosed(w.registered)
	switch used := int64(w.killedAt.Load()); {
	case used > 0:
		problem.Code = spec.OutOfMemory
		problem.Message = fmt.Sprintf("%s was killed at %s of memory, with a limit of %s",
			name, spec.FormatBytes(used), spec.FormatBytes(w.config.MemoryLimit))
	case w.stopping.Load(), registered && slices.Contains(plannedEnds, reason):
		return nil
	case registered && reason != "":
		problem.Message = fmt.Sprintf("%s closed itself: %s", name, reason)
	case !registered && problem.Code == spec.WorkerDied:
		problem.Message += " before it registered"
	}
	if !registered && problem.Code == spec.OutOfMemory {
		problem.Code = spec.MemoryTooSmall
		problem.Message += ", before it had started"
	}
	return &problem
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
	w.stopping.Store(true)
	if isClosed(w.registered) {
		defer time.AfterFunc(stopPatience, w.Kill).Stop()
		_ = w.Send("stop", nil) // fails only if it has ended
	} else {
		w.Kill()
	}
	<-w.ended
}

func (w *worker) Renew(bundle pki.Bundle) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.config.Credentials = bundle
	if w.started {
		// A task that holds the GIL keeps Python from reading, and the replica must not wait for it.
		go func() { _ = w.Send("renew", Fields{"credentials": bundle}) }()
	}
}
