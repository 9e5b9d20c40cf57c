//go:build unix

package side

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// run is Client.run_on_scheduler of the function f that some code defines. It returns the result or the exception's text.
func run(t *testing.T, p *Pool, code string) string {
	request := sentBy(code + "\n" + `sent.append({"op": "run_function", "function": dumps(f), "reply": True})`)[0]
	return show(must(p.Call(t.Context(), request)), `value.get("exception_text") or value["result"]`)
}

func register(t *testing.T, p *Pool, code string) (wire.Value, error) {
	return p.Call(t.Context(), sentBy(code + "\n" +
		`sent.append({"op": "register_scheduler_plugin", "plugin": dumps(plugin), "name": type(plugin).__name__, "idempotent": False})`)[0])
}

// occupy returns once a process is stuck in a graph, where it stays until the file is closed.
func occupy(ctx context.Context, t *testing.T, p *Pool) (*Expansion, *os.File) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	must(0, syscall.Mkfifo(fifo, 0o600))
	e := p.Expand(ctx, sentBy(fmt.Sprintf(`from pathlib import Path
		client.submit(len, OnLoad(Path.read_bytes, Path(%q)), pure=False)`, fifo)))
	t.Cleanup(e.Close)
	file := must(os.OpenFile(fifo, os.O_WRONLY, 0))
	t.Cleanup(func() { file.Close() })
	return e, file
}

func processesOf(p *Pool) []*process {
	p.mu.Lock()
	defer p.mu.Unlock()
	return append([]*process(nil), p.processes...)
}

const upload = `import pathlib, tempfile
	from distributed.diagnostics.plugin import SchedulerUploadFile
	with tempfile.TemporaryDirectory() as folder:
	    (path := pathlib.Path(folder, "uploaded.py")).write_text("answer = 42")
	    plugin = SchedulerUploadFile(str(path))`

const useUpload = `client.submit(abs, OnLoad(eval, "__import__('uploaded').answer"), pure=False)`

func TestDeathFailsOneGraph(t *testing.T) {
	t.Parallel()
	p := startPool(t, nil)
	must(register(t, p, upload))
	e := p.Expand(t.Context(), sentBy(`import os
		client.submit(abs, -1)
		client.submit(abs, OnLoad(os._exit, 9), pure=False)
		`+useUpload))
	defer e.Close()
	equal(t, resultsOf(must(e.Next())), "[1]")
	_, err := e.Next()
	failsWith(t, err, "exited with code 9 while it expanded this graph")
	equal(t, errors.As(err, new(wire.Exception)), true)
	equal(t, resultsOf(must(e.Next())), "[42]")
}

func TestDeathFailsNoShuffle(t *testing.T) {
	t.Parallel()
	p := startPool(t, nil)
	g := expand(t, p, smallShuffle)
	doomed := must(p.acquire(t.Context(), true))
	p.release(doomed)
	must(0, syscall.Kill(doomed.Pid(), syscall.SIGSTOP))
	go func() {
		for taken := false; !taken && t.Context().Err() == nil; time.Sleep(time.Millisecond) {
			p.mu.Lock()
			taken = doomed.busy
			p.mu.Unlock()
		}
		doomed.Kill()
	}()
	_, addresses, err := p.LayOutShuffle(t.Context(), &state.ShuffleOrder{Run: 1, Barrier: barrierOf(g).Spec, Workers: []string{"a"}})
	equal(t, fmt.Sprint(addresses, err), "[a] <nil>")
}

func TestBusyPrimary(t *testing.T) {
	t.Parallel()
	p := startPool(t, nil)
	p.patience.busy = 0
	must(register(t, p, upload))
	run(t, p, `def f(): import uploaded; uploaded.only_here = -5`)
	slow, file := occupy(t.Context(), t, p)
	equal(t, resultsOf(expand(t, p, useUpload)), "[42]")

	// The second graph does not load in the other process, and it and the third wait for the primary.
	e := p.Expand(t.Context(), sentBy(`client.submit(abs, -4)
		client.submit(abs, OnLoad(eval, "__import__('uploaded').only_here"), pure=False)
		client.submit(abs, -6)`))
	defer e.Close()
	equal(t, resultsOf(must(e.Next())), "[4]")
	file.Close()
	equal(t, resultsOf(must(slow.Next())), "[0]")
	equal(t, resultsOf(must(e.Next()))+resultsOf(must(e.Next())), "[5][6]")

	spare := processesOf(p)[1]
	spare.expiry.Reset(0)
	<-spare.Done()
}

func TestAbandonedGraphFreesItsProcess(t *testing.T) {
	t.Parallel()
	p := startPool(t, nil)
	p.patience = patience{busy: time.Hour}
	primary := processesOf(p)[0]
	ctx, leave := context.WithCancel(t.Context())
	e, _ := occupy(ctx, t, p)
	leave()
	_, err := e.Next()
	equal(t, err, context.Canceled)
	<-primary.Done()
}

func TestCloseEndsBusyProcesses(t *testing.T) {
	t.Parallel()
	p := startPool(t, nil)
	e, _ := occupy(t.Context(), t, p)
	p.Close()
	_, err := e.Next()
	failsWith(t, err, "was killed")
	_, err = p.Call(t.Context(), wire.Map{"op": "versions"})
	equal(t, err, errClosed)
}

func TestUsersCode(t *testing.T) {
	t.Parallel()
	closed := filepath.Join(t.TempDir(), "closed")
	p := startPool(t, map[string]string{"distributed.scheduler.preload": `["def dask_setup(s):\n    s.greeting = s.id\n"]`})
	equal(t, run(t, p, `def f(dask_scheduler): return dask_scheduler.greeting`), "Scheduler-1")
	equal(t, run(t, p, `async def f(dask_scheduler): return dask_scheduler.address`), p.config.Address)
	failsWith(t, errors.New(run(t, p, `def f(dask_scheduler): return dask_scheduler.tasks`)), `NotImplementedError('Scheduler.tasks needs`)

	_, err := register(t, p, `from distributed import SchedulerPlugin
		class Watch(SchedulerPlugin):
		    def transition(self, *args, **kwargs): pass
		plugin = Watch()`)
	failsWith(t, err, `with transition needs Dask\'s own scheduler; set engine = "python"`)
	for _, code := range []string{
		`from distributed import InstallPlugin; plugin = InstallPlugin(int, restart_workers=False)`,
		`from distributed import UploadDirectory; plugin = UploadDirectory("testdata")`,
	} {
		equal(t, show(must(register(t, p, code)), `[hasattr(__import__("pickle").loads(p["plugin"]), "setup") for p in value["worker_plugins"]]`), "[True]")
	}
	unregister := wire.Map{"op": "unregister_scheduler_plugin", "name": "UploadDirectory"}
	must(p.Call(t.Context(), unregister))
	_, err = p.Call(t.Context(), unregister)
	failsWith(t, err, "Could not find plugin")

	reply := must(p.Call(t.Context(), wire.Map{"op": "version_warning", "name": "Client", "source": p.Hello().Report,
		"workers": wire.Map{"w": wire.Map{"packages": wire.Map{"dask": "1.0"}}}}))
	failsWith(t, errors.New(reply.Get("warning").Text()), "Mismatched versions")
	profile := wire.Map{"identifier": "root", "count": 2, "children": wire.Map{}, "description": wire.Map{}}
	equal(t, must(p.Call(t.Context(), wire.Map{"op": "merge_profiles", "profiles": []any{profile, profile}})).Get("count").Int(), 4)

	must(register(t, p, fmt.Sprintf(`from distributed import SchedulerPlugin
		class Tidy(SchedulerPlugin):
		    async def close(self): open(%q, "w").close()
		plugin = Tidy()`, closed)))
	p.Close()
	_, err = os.Stat(closed)
	equal(t, err, nil)
}
