package coordination

import (
	"context"
	"reflect"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/go-hclog"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// world is a service on a clock that moves only while everything waits.
type world struct {
	*Service
	t      *testing.T
	mu     sync.Mutex
	client *state.Client
	worker *state.Worker
}

// silence is an outbox for tasks that are only scattered and released.
type silence struct{ state.Outbox }

func (silence) Finished(*state.Client, *state.Task, []byte) {}
func (silence) Free(*state.Worker, wire.Key)                {}

// inWorld fails a test that leaves anything behind.
func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		tasks := state.New(state.Defaults(), silence{})
		w := &world{t: t, client: tasks.Client("client"), worker: tasks.AddWorker(state.WorkerInfo{Address: "tls://127.0.0.1:1"})}
		w.Service = New(Host{Lock: &w.mu, State: tasks, Logger: hclog.NewNullLogger(), Removed: func(string) {}})
		test(w)

		synctest.Wait()
		for what, count := range map[string]int{
			"events": len(w.events), "semaphores": len(w.semaphores), "queues": len(w.queues), "variables": len(w.variables),
			"claims": len(w.multiLocks.claims) + len(w.multiLocks.granted), "datasets": len(w.datasets), "flushes": len(w.flushes),
			"metadata": len(w.metadata.root.children) + len(w.metadata.tasks), "holds": len(w.holds), "handovers": len(w.handovers),
			"newcomers": w.newcomers.waiters.Len(), "tasks": len(tasks.Tasks()),
		} {
			if count > 0 {
				t.Errorf("%s left: %d", what, count)
			}
		}
	})
}

// caller has a call that may still be waiting.
type caller struct {
	hangUp  func()
	outcome chan string
}

const waiting = "waiting"

// start makes a call about the name "x", and returns once it has ended or is waiting.
func (w *world) start(op string, fields ...any) *caller {
	ctx, cancel := context.WithCancel(w.t.Context())
	c := &caller{hangUp: func() { cancel(); synctest.Wait() }, outcome: make(chan string, 1)}
	go func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		answer, err := w.Calls()[op](Call{message(fields), func() (context.Context, func()) { return ctx, func() {} }})
		if record, isRecord := answer.(wire.Map); isRecord {
			answer = record["value"]
		}
		if err != nil {
			c.outcome <- err.Error()
		} else {
			c.outcome <- wire.Encode(answer).String()
		}
	}()
	synctest.Wait()
	return c
}

func message(fields []any) wire.Value {
	m := wire.Map{"name": "x"}
	for i := 0; i < len(fields); i += 2 {
		m[fields[i].(string)] = fields[i+1]
	}
	return wire.Encode(m)
}

// call checks the answer of one that must not wait, in Python's repr.
func (w *world) call(want, op string, fields ...any) {
	w.t.Helper()
	w.expect([]*caller{w.start(op, fields...)}, want)
}

func (w *world) expect(callers []*caller, want ...string) {
	w.t.Helper()
	synctest.Wait()
	var got []string
	for _, c := range callers {
		outcome := waiting
		if len(c.outcome) > 0 {
			outcome = <-c.outcome
			c.outcome <- outcome
		}
		got = append(got, outcome)
	}
	if !reflect.DeepEqual(got, want) {
		w.t.Errorf("got %q, want %q", got, want)
	}
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	f()
	w.mu.Unlock()
	synctest.Wait()
}

func (w *world) stream(op string, fields ...any) {
	w.locked(func() { w.Take(w.client, op, message(fields)) })
}

func (w *world) scatter(key string) {
	w.locked(func() {
		w.host.State.Scatter(w.client, []state.Placed{{Key: wire.TextKey(key), Workers: []*state.Worker{w.worker}}})
		w.TasksArrived()
	})
}

func (w *world) release(key string) {
	w.locked(func() {
		keys := []wire.Key{wire.TextKey(key)}
		w.Releasing(keys)
		w.host.State.Release(w.client, keys)
	})
}

func (w *world) expectAlive(key string, want bool) {
	w.t.Helper()
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if alive := w.host.State.Task(wire.TextKey(key)) != nil; alive != want {
		w.t.Errorf("%s is alive: %t, want %t", key, alive, want)
	}
}
