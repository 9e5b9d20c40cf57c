//go:build unix

package side

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func configFor(t testing.TB, settings map[string]string) Config {
	python := os.Getenv("LAB_PYTHON")
	if python == "" {
		t.Skip("make test sets LAB_PYTHON to an interpreter that has Dask")
	}
	return Config{
		Software: spec.Software{Python: python, Config: settings, Env: map[string]string{"OPENBLAS_NUM_THREADS": "1"}},
		Dir:      t.TempDir(), Address: "tls://127.0.0.1:8786", ID: "Scheduler-1",
	}
}

func startPool(t testing.TB, settings map[string]string) *Pool {
	p, err := Start(t.Context(), configFor(t, settings))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// peer calls testdata/peer.py, which ends with the tests.
var peer = sync.OnceValue(func() func(wire.Map) wire.Value {
	cmd := exec.Command(os.Getenv("LAB_PYTHON"), "testdata/peer.py")
	cmd.Stderr = os.Stderr
	requests, replies := bufio.NewWriter(must(cmd.StdinPipe())), bufio.NewReader(must(cmd.StdoutPipe()))
	must(0, cmd.Start())
	var mu sync.Mutex
	return func(request wire.Map) wire.Value {
		mu.Lock()
		defer mu.Unlock()
		var b wire.Builder
		b.Any(request)
		must(0, wire.WriteMessage(requests, b.Head, b.Payloads))
		reply := must(wire.ReadMessage(replies))
		if text := reply.Get("exception_text"); text.Exists() {
			panic(text.Text() + "\n" + reply.Get("traceback_text").Text())
		}
		return reply
	}
})

// sentBy returns the messages that a client's program sends. Its lines may be indented with tabs.
func sentBy(code string) []wire.Value {
	return slices.Collect(peer()(wire.Map{"op": "submit", "code": strings.ReplaceAll(code, "\t", "")}).Items())
}

// show evaluates some Python about a value.
func show(value any, expression string) string {
	return peer()(wire.Map{"op": "show", "value": value, "expression": expression}).Text()
}

// resultsOf unpickles each task on its own, as workers do, and returns the wanted results in order of size.
func resultsOf(g *state.Graph) string {
	tasks, keys := map[wire.Key]wire.Pickled{}, []wire.Key{}
	for _, node := range g.Nodes {
		tasks[node.Key] = node.Spec
	}
	for _, i := range g.Wanted {
		keys = append(keys, g.Nodes[i].Key)
	}
	return peer()(wire.Map{"op": "compute", "tasks": tasks, "keys": keys}).Text()
}

func tryExpand(t testing.TB, p *Pool, code string) (*state.Graph, error) {
	e := p.Expand(t.Context(), sentBy(code))
	defer e.Close()
	return e.Next()
}

func expand(t testing.TB, p *Pool, code string) *state.Graph {
	t.Helper()
	g, err := tryExpand(t, p, code)
	if remote, ok := errors.AsType[wire.Remote](err); ok {
		t.Fatal(err, remote.Reply.Get("traceback_text").Text())
	} else if err != nil {
		t.Fatal(err)
	}
	return g
}

func nodeOf(g *state.Graph, key string) state.Node {
	return g.Nodes[slices.IndexFunc(g.Nodes, func(n state.Node) bool { return n.Key == wire.TextKey(key) })]
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func failsWith(t testing.TB, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}
