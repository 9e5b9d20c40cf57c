package state

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// rig is a State whose workers answer at once, for graphs too large to simulate.
type rig struct {
	Outbox
	tb     testing.TB
	s      *State
	client *Client
	sent   []*Task
	key    []byte
	failed int
}

func (r *rig) Compute(_ *Worker, t *Task)           { r.sent = append(r.sent, t) }
func (r *rig) Failed(*Client, Key, *Failure)        { r.failed++ }
func (*rig) Free(*Worker, Key)                      {}
func (*rig) AskBack(*Worker, *Task)                 {}
func (*rig) Finished(*Client, *Task, []byte)        {}
func (*rig) Retried(*Client, Key)                   {}
func (*rig) Cancelled(*Client, []Key, Cancellation) {}

func newRig(tb testing.TB, workers int) *rig {
	r := &rig{tb: tb}
	r.s = New(Defaults(), r)
	r.client = r.s.Client("client")
	for range workers {
		r.join(nil)
	}
	return r
}

func (r *rig) join(resources map[string]float64) {
	address := fmt.Sprintf("tcp://host:%d", len(r.s.Workers()))
	r.s.SetRunning(r.s.AddWorker(WorkerInfo{Address: address, Threads: 4, Resources: resources}), true)
	r.s.Dispatch()
}

func (r *rig) raw(t *Task) []byte {
	r.key = append(r.key[:0], t.Key...)
	return r.key
}

// finish answers each task in the order in which they were sent, with a Dispatch for every few, and then releases keys.
func (r *rig) finish(keys []Key) {
	var batch []*Task
	for r.s.Dispatch(); len(r.sent) > 0; r.s.Dispatch() {
		batch, r.sent = r.sent, batch[:0]
		for i, t := range batch {
			for _, input := range t.Inputs() {
				if !input.IsOn(t.Worker()) {
					r.s.AddCopy(t.Worker(), r.raw(input))
				}
			}
			if r.s.Finish(t.Worker(), r.raw(t), Result{Run: t.Run, Bytes: 100, Seconds: 1e-5}); i%32 == 31 {
				r.s.Dispatch()
			}
		}
	}
	if r.sent = nil; r.client.HasWork() {
		r.tb.Fatal("tasks are left unfinished")
	}
	r.s.Release(r.client, keys)
	r.s.Dispatch()
}

func (g *Graph) add(step string, inputs ...int32) int32 {
	index := len(g.Nodes)
	key := wire.Encode([]any{step + "-ae05086432ca935f6eba409a8ecd4896", index}).Key()
	g.Nodes = append(g.Nodes, Node{Key: key, Spec: wire.Pickled{Header: []byte{}}, Inputs: inputs, Order: float64(index)})
	return int32(index)
}

func wantedKeys(g *Graph) (keys []Key) {
	for _, i := range g.Wanted {
		keys = append(keys, g.Nodes[i].Key)
	}
	return keys
}

func mapGraph(tasks int) *Graph {
	g := &Graph{}
	for range tasks {
		g.Wanted = append(g.Wanted, g.add("inc"))
	}
	return g
}

func treeGraph(tasks int) *Graph {
	g := &Graph{}
	var reduce func(leaves, depth int) int32
	reduce = func(leaves, depth int) int32 {
		if leaves == 1 {
			return g.add("load")
		}
		return g.add(fmt.Sprint("sum", depth), reduce(leaves/2, depth+1), reduce(leaves-leaves/2, depth+1))
	}
	g.Wanted = []int32{reduce(tasks/2, 0)}
	return g
}

func stencilGraph(tasks int) *Graph {
	g := &Graph{}
	for left, middle := g.add("load"), g.add("load"); len(g.Nodes) < tasks; {
		right := g.add("load")
		g.Wanted = append(g.Wanted, g.add("flux", left, middle, right))
		left, middle = middle, right
	}
	return g
}

// fanGraph has one result that all tasks need, and one task that needs all those.
func fanGraph(tasks int) *Graph {
	g := &Graph{}
	table, parts := g.add("table"), make([]int32, tasks)
	for i := range parts {
		parts[i] = g.add("part", table)
	}
	g.Wanted = []int32{g.add("whole", parts...)}
	return g
}

func chainGraph(tasks int) *Graph {
	g := &Graph{}
	last := g.add("step")
	for range tasks - 1 {
		last = g.add("step", last)
	}
	g.Wanted = []int32{last}
	return g
}

func TestDepthTakesNoStack(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(256 << 10))
	g, r := chainGraph(20_000), newRig(t, 1)
	keys := wantedKeys(g)
	r.s.Submit(r.client, g)
	r.s.Dispatch()
	first := r.sent[0]
	r.s.Fail(first.Worker(), r.raw(first), first.Run, wire.Value{}, wire.Value{})
	if retried := r.s.Retry([]*Task{r.s.Task(keys[0])}); r.failed != 1 || len(retried) != len(g.Nodes) {
		t.Fatalf("%d futures failed, and %d tasks were retried", r.failed, len(retried))
	}
	r.s.Cancel(r.client, []Key{first.Key}, true, Cancellation{})
	if left := len(r.s.Tasks()); left > 0 {
		t.Fatalf("%d tasks are left", left)
	}
}

func TestMemoryGoesBackWhileOneResultStays(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	r := newRig(t, 10)
	before := heap()
	g := mapGraph(2 * shrinkFrom)
	r.s.Submit(r.client, g)
	r.finish(wantedKeys(g)[1:])
	if kept := heap() - before; kept > 200<<10 || len(r.s.Tasks()) != 1 {
		t.Fatalf("%d bytes are kept for %d tasks", kept, len(r.s.Tasks()))
	}
}

func TestRestrictedTasksReachAllWorkersAsTheyGrowInNumber(t *testing.T) {
	r, gpu := newRig(t, 0), map[string]float64{"GPU": 1}
	for range 4 * sampled {
		r.join(gpu)
	}
	g := mapGraph(1000)
	for i := range g.Nodes {
		g.Nodes[i].Rules = &Rules{Resources: gpu}
		r.s.Submit(r.client, &Graph{Nodes: g.Nodes[i : i+1], Wanted: []int32{0}})
		r.s.Dispatch()
	}
	for _, w := range r.s.Workers() {
		if n := len(w.Tasks()); n < 10 || n > 25 {
			t.Errorf("%s has %d tasks, want about 16", w.Address, n)
		}
	}
}
