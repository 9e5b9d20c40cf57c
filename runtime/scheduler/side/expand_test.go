//go:build unix

package side

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

func TestExpand(t *testing.T) {
	t.Parallel()
	p := startPool(t, nil)
	for name, test := range map[string]func(*testing.T, *Pool){
		"results": testResults, "structure": testStructure, "annotations": testAnnotations,
		"failures": testFailures, "sharing": testSharing, "shuffle": testShuffle,
	} {
		t.Run(name, func(t *testing.T) { test(t, p) })
	}
}

func testResults(t *testing.T, p *Pool) {
	for code, want := range map[string]string{
		`client.submit(add, 1, 2)`:                                       "[3]",
		`client.submit(len, bytes(1 << 20))`:                             "[1048576]",
		`client.map(lambda x, y: x + y, range(3), y=10)`:                 "[10, 11, 12]",
		`client.map(lambda f: f(), [lambda: 1] * 2 + [int], pure=False)`: "[0, 1, 1]",
		`import dask.array as da
		client.compute((da.ones((8, 8), chunks=2) + 1).T.sum().astype(int).map_blocks(int, meta=0))`: "[128]",
		`import numpy as np
		send_graph({("a", np.int64(1)): 5, "b": (add, ("a", 1), 1)}, ["b"])`: "[6]",
		`import pandas as pd, dask.dataframe as dd
		frame = dd.from_pandas(pd.DataFrame({"a": range(5000), "b": [1, 2] * 2500}), 5)
		client.compute(frame.map_partitions(lambda part: part).groupby("b").a.sum().to_delayed()[0].sum().item())`: "[12497500]",
		`import dask.bag as db
		client.compute(db.from_sequence(range(5000), npartitions=7).filter(lambda x: x % 2).count())`: "[2500]",
		`import numpy as np
		client.map(np.size, [np.ones((0, 3)), np.ones((300, 2)).T, np.ones(900)[::3]])`: "[0, 300, 600]",
		// Each task has its own copy of what they share.
		`import numpy as np
		def bump(i, array, items):
		    array += 1; items.append(i)
		    return int(array.sum()), len(items)
		client.map(bump, range(3), array=np.zeros(5000), items=list(range(2000)))`: "[(5000, 2001), (5000, 2001), (5000, 2001)]",
		// Within a task, one object stays one.
		`missing, table = object(), bytes(10000)
		client.map(lambda x: (x is missing, len(table)), [1, missing, missing, 2], pure=False)`: "[(False, 10000), (False, 10000), (True, 10000), (True, 10000)]",
		`names = {(lambda: 0): "a", (lambda: 1): "b", partial(abs): "c"}
		client.map(lambda f: names[f], list(names), pure=False)`: "['a', 'b', 'c']",
		`def put(x):
		    global kept; kept = x
		client.map(lambda x, a, b: a(x) or b(), range(3), a=put, b=lambda: kept)`: "[0, 1, 2]",
		`class Point: pass
		client.map(lambda x: isinstance(x, Point), [Point(), Point(), Point()], pure=False)`: "[True, True, True]",
	} {
		if got := resultsOf(expand(t, p, code)); got != want {
			t.Errorf("%s\ngives %s, want %s", code, got, want)
		}
	}
}

func testStructure(t *testing.T, p *Pool) {
	g := expand(t, p, `from dask._task_spec import Task, TaskRef
		tasks = {"a": 1, "b": (add, "a", "a"), "c": Task("c", add, TaskRef("b"), TaskRef("held")), "unused": 2}
		send_graph(tasks, ["c", "absent"], actors="c", fifo_timeout="100 ms")
		sent[0].update(submitting_task=("parent", 1), user_priority={"b": 7})`)
	a, b, c := nodeOf(g, "a"), nodeOf(g, "b"), nodeOf(g, "c")
	equal(t, len(g.Nodes), 5)
	equal(t, len(g.Wanted), 2)
	equal(t, nodeOf(g, "held").Spec.Header == nil && nodeOf(g, "absent").Spec.Header == nil, true)
	equal(t, fmt.Sprintf("%d %s %d", len(b.Inputs), g.Nodes[b.Inputs[0]].Key, len(c.Inputs)), "1 'a' 2")
	equal(t, a.Order < b.Order && b.Order < c.Order, true)
	equal(t, a.Producer && !b.Producer && c.Rules == nil, true)
	equal(t, fmt.Sprint(a.Priority, b.Priority, g.FIFOTimeout), "0 7 0.1")
	equal(t, g.Nodes[g.Actors[0]].Key, c.Key)
	equal(t, g.SubmittedBy.String(), "('parent', 1)")

	// This one comes in several parts.
	g = expand(t, p, `client.map(abs, range(20000), key=[f"k-{i}" for i in range(20000)])`)
	equal(t, len(g.Wanted), 20000)
	for _, node := range g.Nodes {
		if node.Key != wire.TextKey(fmt.Sprint("k-", node.Order)) || node.Spec.Header == nil {
			t.Fatalf("%s has the order %v and the spec %q", node.Key, node.Order, node.Spec.Header)
		}
	}
}

func testAnnotations(t *testing.T, p *Pool) {
	g := expand(t, p, `with dask.annotate(retries=lambda key: len(key) * 1000, note=range(3)):
		    client.map(abs, range(3), key=["a", "b", "cc"], priority=2, allow_other_workers=True,
		        workers=["localhost:1234", "alice", 7], resources={"GPU": 1, "odd": "many"})`)
	rules := nodeOf(g, "a").Rules
	equal(t, nodeOf(g, "b").Rules, rules)
	equal(t, nodeOf(g, "cc").Rules.Retries, 2000)
	equal(t, fmt.Sprint(rules.Workers, rules.Loose, rules.Retries, *rules.Priority), "[7 alice tcp://127.0.0.1:1234] true 1000 2")
	equal(t, rules.Resources["GPU"] == 1 && math.IsNaN(rules.Resources["odd"]), true)
	equal(t, show(rules.Annotations, `value["note"], value["retries"]`), "(range(0, 3), 1000)")

	g = expand(t, p, `with dask.annotate(retries=5):
		    a = dask.delayed(abs)(1, dask_key_name="a")
		client.compute(dask.delayed(abs)(a, dask_key_name="b"), retries=1, optimize_graph=False)`)
	equal(t, nodeOf(g, "a").Rules.Retries, 5)
	equal(t, nodeOf(g, "b").Rules.Retries, 1)
}

func testFailures(t *testing.T, p *Pool) {
	e := p.Expand(t.Context(), sentBy(`client.submit(abs, OnLoad(__import__, "no_such_module"), pure=False)
		client.submit(abs, 1, retries="twice")
		client.submit(abs, 2, priority="high")
		send_graph({"a": (abs, "b"), "b": (abs, "a")}, ["a"])
		send_graph({"a": (abs, "b"), "b": (abs, "a")}, ["a"], internal_priority={"a": 0, "b": 1})
		client.submit(abs, -3)`))
	defer e.Close()
	_, err := e.Next()
	equal(t, show(wire.Failure(err, "error"), `(e := raised(**value)[1]).args[0][:46], type(e), type(e.__cause__)`),
		"('Error during deserialization of the task graph', <class 'RuntimeError'>, <class 'ModuleNotFoundError'>)")
	for _, words := range []string{"retries must be an integer", "priority must be a number", "Cycle detected", "-> 'a'\n  -> 'b'\n  -> 'a'"} {
		_, err := e.Next()
		failsWith(t, err, words)
	}
	equal(t, resultsOf(must(e.Next())), "[3]")
}

// storedBytes counts each buffer once.
func storedBytes(g *state.Graph) (total int) {
	seen := map[*byte]bool{}
	for _, node := range g.Nodes {
		for _, frame := range append([][]byte{node.Spec.Header}, node.Spec.Buffers...) {
			if !seen[&frame[0]] {
				seen[&frame[0]], total = true, total+len(frame)
			}
		}
	}
	return total
}

func testSharing(t *testing.T, p *Pool) {
	const megabyte = `import numpy as np
		from types import SimpleNamespace
		data, array, items = bytes(10**6), np.ones(125_000), [0.5] * 111_000
		`
	for _, code := range []string{
		`client.map(lambda i: len(data), range(200))`,
		`client.map(add, range(200), [array] * 200, pure=False)`,
		`client.map(add, range(200), [data] * 200, pure=False)`,
		`client.map(add, range(200), [SimpleNamespace(held=items)] * 200, pure=False)`,
		`client.map(add, range(200), [SimpleNamespace(held=items) for _ in range(200)], pure=False)`,
		`client.map(max, range(200), default=items, pure=False)`,
		`parts = {object(): data for _ in range(200)}
		client.map(lambda part: parts[part], list(parts), pure=False)`,
		`import dask.array as da
		client.compute(da.ones(40, chunks=1).map_blocks(lambda block: block + len(data), dtype=float).sum())`,
	} {
		if stored := storedBytes(expand(t, p, megabyte+code)); stored < 990_000 || stored > 1_100_000 {
			t.Errorf("%s takes %d bytes", code, stored)
		}
	}
}

const smallShuffle = `import dask.array as da
	client.compute(da.ones((4, 4), chunks=(1, 4)).map_blocks(abs).rechunk((4, 1), method="p2p"))`

func barrierOf(g *state.Graph) state.Node {
	return g.Nodes[slices.IndexFunc(g.Nodes, func(n state.Node) bool {
		return strings.HasPrefix(n.Key.Value().Text(), "shuffle-barrier-")
	})]
}

func testShuffle(t *testing.T, p *Pool) {
	g := expand(t, p, smallShuffle)
	barrier := barrierOf(g)
	// The barrier's own input is an alias, which a restart would redo in vain.
	equal(t, slices.ContainsFunc(barrier.Inputs, func(i int32) bool {
		return strings.Contains(string(g.Nodes[i].Key), "-rechunk-transfer-")
	}), true)

	first, addresses, err := p.LayOutShuffle(t.Context(), &state.ShuffleOrder{Run: 41, Barrier: barrier.Spec, Workers: []string{"a", "b"}})
	equal(t, fmt.Sprint(addresses, err), "[a b] <nil>")
	equal(t, show(first, `value.run_id, len(value.worker_for)`), "(41, 4)")

	_, addresses, err = p.LayOutShuffle(t.Context(), &state.ShuffleOrder{Run: 42, Barrier: barrier.Spec, Workers: []string{"c"}, Siblings: []wire.Value{first}})
	equal(t, fmt.Sprint(addresses, err), "[a b] <nil>")
}
