//go:build unix

package python

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
)

const loopback = "127.0.0.1"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// startWorkers starts n workers together, for a scheduler of their own.
func startWorkers(t *testing.T, n int, config engine.WorkerConfig) (workers []engine.Worker) {
	python := os.Getenv("LAB_PYTHON")
	if python == "" {
		t.Skip("make test sets LAB_PYTHON to an interpreter that has Dask")
	}
	t.Parallel()
	authority := must(pki.NewAuthority("test", 1, time.Now()))
	scheduler := must(ChildScheduler(t.TempDir())(t.Context(), engine.SchedulerConfig{
		Software: spec.Software{Python: python}, Hosts: []string{loopback},
		Credentials: must(authority.Issue(pki.Scheduler, "scheduler", time.Now(), time.Hour)),
	}))
	t.Cleanup(scheduler.Close)
	config.Software.Python, config.Software.Env = python, map[string]string{"OPENBLAS_NUM_THREADS": "1"}
	config.Scheduler, config.HeadVersions = scheduler.Info().Address, scheduler.Info().Versions
	config.Host, config.Threads, config.MemoryLimit, config.Log = loopback, 1, 1<<30, io.Discard
	config.Credentials = must(authority.Issue(pki.Replica, "replica", time.Now(), time.Hour))
	start := must(Workers(t.TempDir(), nil))
	for i := range n {
		config.Name = fmt.Sprint("worker-", i)
		w := must(start(config))
		t.Cleanup(w.Stop)
		workers = append(workers, w)
	}
	return workers
}

// outcome is nil once the worker has registered, or else why it died.
func outcome(w engine.Worker) *spec.Problem {
	death := make(chan *spec.Problem, 1)
	go func() { death <- w.Wait() }()
	select {
	case <-w.Registered():
		return nil
	case problem := <-death:
		return problem
	}
}

// takenThenFree returns two ports, of which the first is in use. They lie below
// those that the kernel hands out, so that no other test takes the second.
func takenThenFree(t *testing.T) spec.Ports {
	listen := func(port int) (net.Listener, error) { return net.Listen("tcp", fmt.Sprint(loopback, ":", port)) }
	for port := 20000 + os.Getpid()%5000*2; ; port += 2 {
		taken, err := listen(port)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = taken.Close() })
		if free, err := listen(port + 1); err == nil && free.Close() == nil {
			return spec.Ports{First: port, Last: port + 1}
		}
	}
}

func TestWorkersKeepToTheirPortRange(t *testing.T) {
	ports := takenThenFree(t)
	var problems []*spec.Problem
	for _, w := range startWorkers(t, 2, engine.WorkerConfig{Ports: ports}) {
		if problem := outcome(w); problem != nil {
			problems = append(problems, problem)
		}
	}
	want := fmt.Sprintf("no free port from %d to %d", ports.First, ports.Last)
	if len(problems) != 1 || problems[0].Code != spec.PortUnavailable ||
		!strings.Contains(problems[0].Message, want) || !strings.Contains(problems[0].Mend, "batch.port_range") {
		t.Errorf("two workers had one free port, and their problems are %v", problems)
	}
}

// signalsItsChildren runs in each worker. Its children would exit with 0 if they were deaf too.
const signalsItsChildren = `import multiprocessing, os, signal, subprocess, time
from concurrent.futures import ThreadPoolExecutor
def task(notice):
    program = subprocess.Popen(["sleep", "20"])
    program.send_signal(notice)
    fork = multiprocessing.get_context("fork").Process(target=time.sleep, args=[20])
    fork.start()
    os.kill(fork.pid, notice)
    fork.join()
    assert (program.wait(), fork.exitcode) == (-notice, -notice)
for notice in signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2:
    ThreadPoolExecutor().submit(task, notice).result()
def dask_teardown(worker):
    print("stopped in good order")
`

func TestWorkersOutliveSharedSignalsAndTheirChildrenDoNot(t *testing.T) {
	preload := filepath.Join(t.TempDir(), "signals_its_children.py")
	must(0, os.WriteFile(preload, []byte(signalsItsChildren), 0o600))
	software := spec.Software{Config: map[string]string{"distributed.worker.preload": fmt.Sprintf("[%q]", preload)}}
	for _, w := range startWorkers(t, 2, engine.WorkerConfig{SharesSignals: true, Software: software}) {
		if problem := outcome(w); problem != nil {
			t.Fatal(problem)
		}
		for _, notice := range []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2} {
			must(0, syscall.Kill(w.(*worker).process.Load().Pid(), notice))
		}
		w.Stop()
		if !strings.Contains(w.Tail(), "stopped in good order") {
			t.Errorf("the worker did not live to be stopped:\n%s", w.Tail())
		}
	}
}
