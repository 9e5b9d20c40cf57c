//go:build linux

package acceptance

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

const (
	goColumn       = "go"
	stockColumn    = "stock"
	unqueuedColumn = "stock-inf"
	friskyColumn   = "frisky"

	gigabytesPerWorker = 4
)

var (
	allColumns   = []string{goColumn, stockColumn, unqueuedColumn, friskyColumn}
	speedWorkers = cmp.Or(os.Getenv("LAB_WORKERS"), "2x1")
	speedVerbose = os.Getenv("LAB_VERBOSE") != ""
)

// column is a cluster with its Client. Between runs both are stopped, since an idle one takes CPU too.
type column struct {
	name   string
	client *client
	// clientPid is Python's, which daskctl run starts as a child.
	clientPid int
	servers   func() processList
	stop      func()
}

// speedRun is what testdata/speed/runner.py says of one run. Only stock Dask counts tasks.
type speedRun struct {
	Seconds, Tasks, TaskSeconds float64
	CPU                         []float64
	Answer, Error               string
}

func startColumn(b *testing.B, name string) *column {
	var processes, threads int
	must(fmt.Sscanf(speedWorkers, "%dx%d", &processes, &threads))
	col := &column{name: name}
	if name == friskyColumn {
		col.startFrisky(newLab(b), processes, threads)
	} else {
		col.startOurs(newLab(b), processes, threads)
	}
	col.processes().signalAll(syscall.SIGSTOP)
	return col
}

func (col *column) startOurs(l *lab, processes, threads int) {
	engine, runner, config := spec.EnginePython, "StockRunner", ""
	switch col.name {
	case goColumn:
		engine, runner = spec.EngineGo, "Runner"
	case unqueuedColumn:
		config = `config = { "distributed.scheduler.worker-saturation" = "inf" }`
	}
	l.cli(
		cluster(fmt.Sprintf("engine = %q\n%s", engine, config)),
		pool("cpu", fmt.Sprintf("replicas = 1\ncores = %d\nprocesses = %d\nthreads = %d\nmemory = \"%dGB\"",
			processes*threads, processes, threads, processes*gigabytesPerWorker)),
	).apply()
	col.servers = func() processList { return l.backend.(*localBackend).processes(clusterName) }
	col.connect(l.client())
	col.stopWith(l, func() {
		_ = syscall.Kill(col.clientPid, syscall.SIGCONT) // a failed Client has ended
		col.servers().signalAll(syscall.SIGCONT)
		col.client.close()
		check(l.cluster.Destroy(context.Background()))
	})
	col.client.do(fmt.Sprintf("from speed.runner import %s\nrunner = %[1]s(c)", runner))
	if engine == spec.EnginePython {
		col.client.expect(`c.run_on_scheduler(lambda dask_scheduler: dask_scheduler.WORKER_SATURATION == float("inf"))`, fmt.Sprint(config != ""))
	}
}

func (col *column) startFrisky(l *lab, processes, threads int) {
	home := os.Getenv("LAB_FRISKY")
	if home == "" {
		l.t.Fatal("LAB_FRISKY is not set: run make bench, or leave frisky out of LAB_COLUMNS")
	}
	// The Client starts the cluster, and a group of their own lets none of them outlive it.
	cmd := exec.Command(filepath.Join(home, "bin", "python"), "testdata/client.py")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	col.connect(l.startClient(cmd))
	col.servers = func() processList { return childrenOf(cmd.Process.Pid) }
	col.stopWith(l, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
	col.client.do(fmt.Sprintf("from speed.frisky_peer import FriskyRunner\nrunner = FriskyRunner(%q, %d, %d, '%dGB')",
		l.t.TempDir(), processes, threads, gigabytesPerWorker))
}

func (col *column) connect(c *client) {
	col.client = c
	c.eval(&col.clientPid, "os.getpid()")
}

func (col *column) stopWith(l *lab, stop func()) {
	col.stop = sync.OnceFunc(stop)
	l.t.Cleanup(col.stop)
}

// processes starts with the Client's.
func (col *column) processes() processList {
	return append(processList{processOf(col.clientPid)}, col.servers()...)
}

// run fails the benchmark if a program fails, unless it does so on Frisky.
func (col *column) run(c speedCase, seed int) (run speedRun) {
	processes := col.processes()
	processes.signalAll(syscall.SIGCONT)
	var pids []string
	for _, p := range processes {
		pids = append(pids, fmt.Sprint(p.Pid))
	}
	col.client.eval(&run, fmt.Sprintf("runner.run(%q, %q, %d, [%s])", c.Name, c.size, seed, strings.Join(pids, ",")))
	if l := col.client.lab; run.Error != "" && col.name != friskyColumn {
		l.t.Fatalf("%s on %s: %s\n%s\n%s", c, col.name, run.Error, must(os.ReadFile(col.client.log)), l.logs())
	}
	processes.signalAll(syscall.SIGSTOP)
	if speedVerbose && run.Error == "" {
		fmt.Printf("%-32s %-9s %7.3f s    CPU %.3f: %s\n", c, col.name, run.Seconds, sum(run.CPU), processes.beside("%.3f", run.CPU))
	}
	return run
}
