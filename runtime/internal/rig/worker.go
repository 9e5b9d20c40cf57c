package rig

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

const (
	// workerGap is the least time that a stock worker leaves between two batches.
	workerGap  = 2 * time.Millisecond
	pickledInt = "\x80\x05\x95\x14\x00\x00\x00\x00\x00\x00\x00\x8c\x08builtins\x94\x8c\x03int\x94\x93\x94."
)

// Faults are the ways in which a Worker goes wrong.
type Faults struct {
	// Deaf never reads its stream, Withholds never answers get_data, and CutOff hangs up on each call.
	Deaf, Withholds, CutOff bool
	// Raises is the size of the exception with which each task fails.
	Raises int
}

// Worker says what a stock worker with one thread would, if each task gave 0 in no time.
type Worker struct {
	Address string
	Stream  *wire.Conn

	faults Faults
	// ctx ends with the worker, and closes its sockets.
	ctx                context.Context
	stop               context.CancelFunc
	registered, posted chan struct{}

	mu                sync.Mutex
	unsent            []any
	held              map[wire.Key]bool
	finished, fetches int
	gathers           int
}

// StartWorker returns once the worker has registered. It lasts until ctx or its stream ends.
func StartWorker(ctx context.Context, config engine.WorkerConfig, faults Faults) (*Worker, error) {
	w := &Worker{faults: faults, registered: make(chan struct{}), posted: make(chan struct{}, 1), held: map[wire.Key]bool{}}
	w.ctx, w.stop = context.WithCancel(ctx)
	if err := w.join(config); err != nil {
		w.stop()
		return nil, err
	}
	close(w.registered)
	return w, nil
}

func (w *Worker) join(config engine.WorkerConfig) error {
	listener, err := tls.Listen("tcp", Loopback+":0", config.Identity.Listener())
	if err != nil {
		return err
	}
	context.AfterFunc(w.ctx, func() { _ = listener.Close() })
	w.Address = "tls://" + listener.Addr().String()
	if w.Stream, err = w.dial(config); err != nil {
		return err
	}
	heartbeats, err := w.dial(config)
	if err != nil {
		return err
	}
	reply, err := w.Stream.Call(wire.Map{
		"op": "register-worker", "reply": false, "address": w.Address, "name": cmp.Or(config.Name, w.Address), "status": "init", "nthreads": 1,
		"now": now(), "resources": wire.Map{}, "memory_limit": int64(4 << 30), "local_directory": "", "services": wire.Map{}, "nanny": nil,
		"pid": 0, "versions": wire.Map{}, "metrics": metrics(), "stimulus_id": "worker-connect", "server_id": w.Address,
		"extra": wire.Map{"daskd": wire.Map{"pool": config.Pool, "replica": config.Replica}},
	})
	if err != nil {
		return err
	}
	if reply.Get("status").Text() != "OK" {
		return fmt.Errorf("a worker was refused: %s", reply)
	}
	w.post(wire.Map{"op": "worker-status-change", "status": "running", "stimulus_id": "worker-status-change"})
	go w.send()
	go w.beat(heartbeats, reply)
	go w.accept(listener)
	if !w.faults.Deaf {
		go w.receive()
	}
	return nil
}

func (w *Worker) dial(config engine.WorkerConfig) (*wire.Conn, error) {
	socket, err := net.Dial("tcp", strings.TrimPrefix(config.Scheduler, "tls://"))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(w.ctx, func() { _ = socket.Close() })
	return wire.Greet(tls.Client(socket, config.Identity.Dialer(pki.Scheduler)))
}

// Registered is closed already. With the next four, it lets a real replica run the worker.
func (w *Worker) Registered() <-chan struct{} { return w.registered }

// Wait takes any end for one that was asked for.
func (w *Worker) Wait() *spec.Problem {
	<-w.ctx.Done()
	return nil
}

// Stop hangs up without a word.
func (w *Worker) Stop() { w.stop() }

// Renew has nothing to do, since the identity's owner renews that.
func (w *Worker) Renew(pki.Bundle) {}

// Tail is empty.
func (w *Worker) Tail() string { return "" }

// Counts are the results that it holds, and all the tasks and calls of get_data that it has had.
func (w *Worker) Counts() (held, finished, fetches int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.held), w.finished, w.fetches
}

// Gathers is how often it has been told to fetch results.
func (w *Worker) Gathers() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.gathers
}

func now() float64 { return float64(time.Now().UnixMicro()) / 1e6 }

func (w *Worker) post(message any) {
	w.unsent = append(w.unsent, message)
	wait.Signal(w.posted)
}

func (w *Worker) send() {
	for ; ; time.Sleep(workerGap) {
		select {
		case <-w.posted:
		case <-w.ctx.Done():
			return
		}
		w.mu.Lock()
		batch := w.unsent
		w.unsent = nil
		w.mu.Unlock()
		if len(batch) > 0 && w.Stream.Send(batch) != nil {
			return
		}
	}
}

func (w *Worker) receive() {
	defer w.stop()
	for batch, err := w.Stream.Receive(); err == nil; batch, err = w.Stream.Receive() {
		w.mu.Lock()
		for message := range batch.Items() {
			w.follow(message)
		}
		w.mu.Unlock()
	}
}

func (w *Worker) follow(message wire.Value) {
	cause := message.Get("stimulus_id")
	switch op := message.Get("op").Text(); op {
	case "compute-task":
		w.compute(message)
	case "free-keys", "remove-replicas":
		for _, key := range message.Get("keys").Keys() {
			if w.held[key] {
				// A stock worker confirms each result that it drops.
				w.post(inOrder("key", key, "op", "release-worker-data", "stimulus_id", cause))
			}
			delete(w.held, key)
		}
	case "steal-request":
		var was any
		if w.held[message.Get("key").Key()] {
			was = "memory"
		}
		w.post(inOrder("op", "steal-response", "key", message.Get("key"), "state", was, "stimulus_id", cause))
	}
}

func (w *Worker) compute(task wire.Value) {
	key, at := task.Get("key").Key(), now()
	for input := range task.Get("who_has").Fields() {
		if !w.held[input.Key()] {
			w.held[input.Key()] = true
			w.post(inOrder("keys", []any{input}, "op", "add-keys", "stimulus_id", fmt.Sprint("gather-dep-success-", at)))
		}
	}
	w.finished++
	if w.faults.Raises > 0 {
		pickle := wire.Raise("ValueError", "%s", strings.Repeat("x", w.faults.Raises)).Pickle()
		exception := wire.Pickled{Header: wire.PickledHeader(pickle, 0)}
		w.post(inOrder("key", key, "run_id", task.Get("run_id"), "exception", exception, "op", "task-erred"))
		return
	}
	w.held[key] = true
	w.post(inOrder(
		"key", key, "run_id", task.Get("run_id"), "nbytes", 28, "type", []byte(pickledInt), "typename", "int", "metadata", wire.Entries{},
		"thread", 1<<47, "startstops", []any{inOrder("action", "compute", "start", at, "stop", at+1e-5)},
		"op", "task-finished", "stimulus_id", fmt.Sprint("task-finished-", at), "status", "OK",
	))
}

// inOrder is a map of names and values in turn.
func inOrder(parts ...any) wire.Entries {
	entries := make(wire.Entries, len(parts)/2)
	for i := range entries {
		entries[i] = wire.Entry{Key: parts[2*i], Value: parts[2*i+1]}
	}
	return entries
}

func (w *Worker) beat(conn *wire.Conn, reply wire.Value) {
	defer conn.Close()
	for reply.Get("status").Text() == "OK" && wait.For(w.ctx, time.Duration(reply.Get("heartbeat-interval").Float()*float64(time.Second))) {
		reply, _ = conn.Call(wire.Map{
			"op": "heartbeat_worker", "address": w.Address, "now": now(), "metrics": metrics(), "executing": wire.Map{}, "extensions": wire.Map{},
		})
	}
}

// metrics has a memory that varies, as a real one does, so each heartbeat is news.
func metrics() wire.Map {
	rates := wire.Map{"read_bps": 0.0, "write_bps": 0.0}
	return wire.Map{
		"task_counts": wire.Map{}, "bandwidth": wire.Map{"total": 100_000_000, "workers": wire.Map{}, "types": wire.Map{}},
		"digests_total_since_heartbeat": wire.Map{"latency": 0.001, "tick-duration": 0.5},
		"managed_bytes":                 0, "spilled_bytes": wire.Map{"memory": 0, "disk": 0},
		"transfer": wire.Map{
			"incoming_bytes": 0, "incoming_count": 0, "incoming_count_total": 0, "outgoing_bytes": 0, "outgoing_count": 0, "outgoing_count_total": 0,
		},
		"event_loop_interval": 0.02, "cpu": 2.0, "memory": 100<<20 + rand.IntN(1<<20), "time": now(), "host_net_io": rates, "host_disk_io": rates, "num_fds": 20,
	}
}

func (w *Worker) accept(listener net.Listener) {
	for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
		go w.answer(socket)
	}
}

func (w *Worker) answer(socket net.Conn) {
	defer socket.Close()
	if conn, err := wire.Greet(socket); err == nil {
		for request, err := conn.Receive(); err == nil && !w.faults.CutOff; request, err = conn.Receive() {
			if reply := w.replyTo(request); reply != nil {
				_ = conn.Send(reply) // the next read fails too
			}
		}
	}
}

func (w *Worker) replyTo(request wire.Value) wire.Map {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch request.Get("op").Text() {
	case "gather":
		w.gathers++
		for key := range request.Get("who_has").Fields() {
			w.held[key.Key()] = true
		}
		return wire.Map{"status": "OK"}
	case "get_data":
		data := map[wire.Key]int{}
		for _, key := range request.Get("keys").Keys() {
			data[key] = 0
		}
		if w.fetches++; !w.faults.Withholds {
			return wire.Map{"status": "OK", "data": data}
		}
	}
	return nil
}
