//go:build unix

package scheduler

import (
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/wait"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

const (
	// workerGap is the least time that a stock worker leaves between two batches.
	workerGap  = 2 * time.Millisecond
	pickledInt = "\x80\x05\x95\x14\x00\x00\x00\x00\x00\x00\x00\x8c\x08builtins\x94\x8c\x03int\x94\x93\x94."
)

// faults are the ways in which a simulated worker goes wrong.
type faults struct {
	// deaf never reads its stream, and withholds never answers get_data.
	deaf, withholds bool
	// raises is the size of the exception with which each task fails.
	raises int
}

// simWorker says what a stock worker with one thread would, if each task gave 0 in no time.
type simWorker struct {
	faults
	address string
	stream  *wire.Conn
	posted  signal

	mu                sync.Mutex
	unsent            []any
	held              map[wire.Key]bool
	finished, fetches int
}

func (c *cluster) simWorker(f faults) *simWorker {
	listener := must(tls.Listen("tcp", loopback+":0", c.replica.Listener()))
	c.Cleanup(func() { _ = listener.Close() })
	w := &simWorker{faults: f, address: "tls://" + listener.Addr().String(), stream: c.dial(), posted: newSignal(), held: map[wire.Key]bool{}}
	reply := must(w.stream.Call(wire.Map{
		"op": "register-worker", "reply": false, "address": w.address, "name": w.address, "status": statusInit, "nthreads": 1,
		"now": now(), "resources": wire.Map{}, "memory_limit": 4 << 30, "local_directory": "", "services": wire.Map{}, "nanny": nil,
		"pid": 0, "versions": wire.Map{}, "metrics": simMetrics(), "extra": wire.Map{}, "stimulus_id": "worker-connect", "server_id": w.address,
	}))
	if reply.Get("status").Text() != "OK" {
		c.Fatal("a worker was refused:", reply)
	}
	w.post(wire.Map{"op": "worker-status-change", "status": statusRunning, "stimulus_id": "worker-status-change"})
	go w.send(c)
	go w.beat(c, c.dial(), reply)
	go w.accept(listener)
	if !w.deaf {
		go w.receive()
	}
	return w
}

func (w *simWorker) counts() (held, finished, fetches int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.held), w.finished, w.fetches
}

func (w *simWorker) post(message any) {
	w.unsent = append(w.unsent, message)
	w.posted.raise()
}

func (w *simWorker) send(c *cluster) {
	for ctx := c.Context(); w.posted.wait(ctx, time.Hour); time.Sleep(workerGap) {
		w.mu.Lock()
		batch := w.unsent
		w.unsent = nil
		w.mu.Unlock()
		if len(batch) > 0 && w.stream.Send(batch) != nil {
			return
		}
	}
}

func (w *simWorker) receive() {
	for batch, err := w.stream.Receive(); err == nil; batch, err = w.stream.Receive() {
		w.mu.Lock()
		for message := range batch.Items() {
			w.follow(message)
		}
		w.mu.Unlock()
	}
}

func (w *simWorker) follow(message wire.Value) {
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

func (w *simWorker) compute(task wire.Value) {
	key, at := task.Get("key").Key(), now()
	for input := range task.Get("who_has").Fields() {
		if !w.held[input.Key()] {
			w.held[input.Key()] = true
			w.post(inOrder("keys", []any{input}, "op", "add-keys", "stimulus_id", fmt.Sprint("gather-dep-success-", at)))
		}
	}
	w.finished++
	if w.raises > 0 {
		pickle := wire.Raise("ValueError", "%s", strings.Repeat("x", w.raises)).Pickle()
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

func (w *simWorker) beat(c *cluster, conn *wire.Conn, reply wire.Value) {
	defer conn.Close()
	ctx := c.Context()
	for reply.Get("status").Text() == "OK" && wait.For(ctx, time.Duration(reply.Get("heartbeat-interval").Float()*float64(time.Second))) {
		reply, _ = conn.Call(wire.Map{
			"op": "heartbeat_worker", "address": w.address, "now": now(), "metrics": simMetrics(), "executing": wire.Map{}, "extensions": wire.Map{},
		})
	}
}

func simMetrics() wire.Map {
	rates := wire.Map{"read_bps": 0.0, "write_bps": 0.0}
	return wire.Map{
		"task_counts": wire.Map{}, "bandwidth": wire.Map{"total": 100_000_000, "workers": wire.Map{}, "types": wire.Map{}},
		"digests_total_since_heartbeat": wire.Map{"latency": 0.001, "tick-duration": 0.5},
		"managed_bytes":                 0, "spilled_bytes": wire.Map{"memory": 0, "disk": 0},
		"transfer": wire.Map{
			"incoming_bytes": 0, "incoming_count": 0, "incoming_count_total": 0, "outgoing_bytes": 0, "outgoing_count": 0, "outgoing_count_total": 0,
		},
		"event_loop_interval": 0.02, "cpu": 2.0, "memory": 100 << 20, "time": now(), "host_net_io": rates, "host_disk_io": rates, "num_fds": 20,
	}
}

func (w *simWorker) accept(listener net.Listener) {
	for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
		go w.giveData(socket)
	}
}

func (w *simWorker) giveData(socket net.Conn) {
	defer socket.Close()
	conn, err := wire.Greet(socket)
	for err == nil {
		var request wire.Value
		if request, err = conn.Receive(); request.Get("op").Text() != "get_data" {
			continue
		}
		data := map[wire.Key]int{}
		for _, key := range request.Get("keys").Keys() {
			data[key] = 0
		}
		w.mu.Lock()
		w.fetches++
		w.mu.Unlock()
		if !w.withholds {
			err = conn.Send(wire.Map{"status": "OK", "data": data})
		}
	}
}
