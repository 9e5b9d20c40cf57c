//go:build unix

package acceptance

import (
	"fmt"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// onGoWorkers runs a test on the Go engine, with testdata/faults.py known to its Client and its workers.
func onGoWorkers(t *testing.T, clusterAttributes, poolAttributes string, test func(*lab, *client)) {
	l, _ := localLab(t)
	testdata := must(filepath.Abs("testdata"))
	helpers := filepath.Join(testdata, "differential")
	attributes := fmt.Sprintf("engine = %q\nenv = { PYTHONPATH = %q }\n%s", spec.EngineGo, testdata+":"+helpers, clusterAttributes)
	l.run(l.step(cluster(attributes), pool("cpu", poolAttributes)).then(func() {
		c := l.client()
		c.do(fmt.Sprintf(`sys.path.append(%q)
import faults
from gates import Gate
from load import ask_worker, burst, delivered, on, step
from tools import workers`, helpers))
		test(l, c)
	}))
}

// killWorker and killReplica take a faults.Process, and return once the scheduler has missed it.
func (c *client) killWorker(process string) {
	c.lab.t.Helper()
	c.do(fmt.Sprintf("os.kill(%[1]s.pid, signal.SIGKILL)\nuntil(lambda: %[1]s.address not in c.nthreads())", process))
}

func (c *client) killReplica(process string) {
	c.lab.t.Helper()
	c.lab.backend.SignalReplica(clusterName, c.text(process+".replica"), syscall.SIGKILL)
	c.do(fmt.Sprintf("until(lambda: %s.address not in c.nthreads())", process))
}

func TestTheAnswerComesAfterAKillInMidTransfer(t *testing.T) {
	onGoWorkers(t, "", "replicas = 2", func(_ *lab, c *client) {
		for _, fault := range []struct {
			stopsAt, victim string
			kill            func(string)
		}{
			{"receiver", "receiver", c.killWorker},
			{"sender", "receiver", c.killReplica},
			{"sender", "sender", c.killWorker},
		} {
			c.do(fmt.Sprintf("c.wait_for_workers(2)\ntransfer = faults.Transfer(c, %q)", fault.stopsAt))
			fault.kill("transfer." + fault.victim)
			c.expect("transfer.gate.open(); transfer.answer.result()", "1999999000000")
		}
	})
}

func TestTheAnswerComesAfterAKillInMidShuffle(t *testing.T) {
	onGoWorkers(t, "", "replicas = 2", func(_ *lab, c *client) {
		for _, fault := range []struct {
			victim string
			kill   func(string)
		}{{"sender", c.killWorker}, {"sender", c.killReplica}, {"receiver", c.killWorker}} {
			c.do("c.wait_for_workers(2)\nshuffle = faults.Shuffle(c)")
			fault.kill("shuffle." + fault.victim)
			c.expect("shuffle.gate.open(); shuffle.answer.result()", "[100, 49995000]")
			c.do("del shuffle\nuntil(lambda: not any(c.has_what().values()))")
		}
	})
}

func TestAReductionOverFourTimesTheMemoryFinishes(t *testing.T) {
	onGoWorkers(t, noFailures, "replicas = 2\nmemory = \"400MB\"", func(l *lab, c *client) {
		// Unoptimised, each chunk is a result that a worker has to hold.
		c.do(`import dask.array as da
n = 400_000_000
numbers = da.arange(n, chunks=1_000_000, dtype="int64")
is_right = lambda array: int(array.sum().compute(optimize_graph=False)) == n * (n - 1) // 2`)
		c.expect("[numbers.nbytes, is_right(numbers)]", "[3200000000, true]")
		c.do("kept = numbers.persist()\nwait(kept)")
		c.expect("sum(c.run(lambda dask_worker: dask_worker.data.spilled_total.memory).values()) > 2_400_000_000", "true")
		c.expect("is_right(kept)", "true")
		equal(t, "incidents", l.status().Incidents, nil)
	})
}

func TestAnObjectOverTwoGiBMovesBetweenWorkers(t *testing.T) {
	onGoWorkers(t, noFailures, "replicas = 2\nmemory = \"8GB\"", func(_ *lab, c *client) {
		c.do(`large = c.submit(faults.stamped, 2**31 + 2**20, **on(workers(c)[0]))
sent, received = c.gather([c.submit(faults.fingerprint, large, **on(w)) for w in workers(c)])`)
		c.expect("[received[0], received == sent, c.nbytes(summary=False)[large.key]]", "[2148532224, true, 2148532224]")
	})
}

func TestAPausedWorkerStartsNoTaskUntilItResumes(t *testing.T) {
	onGoWorkers(t, noFailures, "replicas = 1\nmemory = \"500MB\"", func(l *lab, c *client) {
		c.do(`(worker,), gate, log = workers(c), Gate(), Gate()
status = lambda: c.scheduler_info()["workers"][worker]["status"]
burst(c, worker)
running = c.submit(step, gate.hold, "done", **on(worker))
until(gate.arrivals)
waiting = c.map(step, [log.arrive] * 5, **on(worker))
delivered(c, worker)
ask_worker(c, worker, faults.fill_memory, 0.87)
until(lambda: status() == "paused")
waiting.append(c.submit(step, log.arrive, **on(worker)))
gate.open()`)
		c.expect("running.result()", `"done"`)
		c.expect("time.sleep(0.3); [status(), log.arrivals()]", `["paused", []]`)
		c.expect("ask_worker(c, worker, faults.free_memory); [sorted(c.gather(waiting)), status()]", `[[1, 2, 3, 4, 5, 6], "running"]`)
		equal(t, "incidents", l.status().Incidents, nil)
	})
}

func TestAWorkerThatHoldsTheGILOutlivesOneThatIsStopped(t *testing.T) {
	const config = `config = { "distributed.scheduler.worker-ttl" = "1s", "distributed.scheduler.allowed-failures" = 0 }`
	onGoWorkers(t, config, "replicas = 1\nprocesses = 3", func(_ *lab, c *client) {
		// The stopped one falls silent last, so the others have held the GIL for longer than is allowed when it is replaced.
		c.do(`*busy, last = workers(c)
stopped, gate = faults.Process(c, last), Gate()
holders = [c.submit(faults.hold_the_gil, gate, sleeps, **on(w)) for sleeps, w in enumerate(busy)]
until(lambda: len(gate.arrivals()) == 2)
os.kill(stopped.pid, signal.SIGSTOP)
until(lambda: last not in workers(c) and len(workers(c)) == 3)
gate.open()`)
		c.expect("c.gather(holders) == busy", "true")
		c.raises("os.kill(stopped.pid, 0)", "ProcessLookupError")
	})
}

func TestATaskThatDoesNotUnpickleIsAnOrdinaryError(t *testing.T) {
	onGoWorkers(t, noFailures, "replicas = 1", func(l *lab, c *client) {
		c.do(`before = c.run(os.getpid)
first, bad, last = c.map(bool, [1, faults.Unwelcome(before.values()), 0], pure=False)`)
		c.raises("bad.result()", "^ImportError: not installed here")
		c.raises("c.submit(str, bad).result()", "^ImportError: not installed here")
		c.expect("[first.result(), last.result(), c.run(os.getpid) == before]", "[true, false, true]")
		equal(t, "incidents", l.status().Incidents, nil)
	})
}

func TestAnInputThatDoesNotUnpickleFailsOnlyItsDependent(t *testing.T) {
	onGoWorkers(t, noFailures, "replicas = 1\nprocesses = 2", func(l *lab, c *client) {
		// The readers come in one graph, so that their inputs travel together.
		c.do(`sender, receiver = workers(c)
pid = faults.Process(c, receiver).pid
inputs = c.map(lambda i: faults.Unwelcome([pid] if i == 10 else []), range(20), **on(sender))
wait(inputs)
read = lambda value: len(value.pids)
readers = c.map(read, inputs, **on(receiver))
wait(readers)`)
		c.expect(`[i for i, reader in enumerate(readers) if reader.status != "finished"]`, "[10]")
		c.raises("readers[10].result()", "^ImportError: not installed here")
		c.expect("[inputs[10].status, c.submit(read, inputs[10], **on(sender)).result()]", `["finished", 1]`)
		c.expect("c.submit(read, inputs[0], **on(receiver)).result()", "0")
		equal(t, "incidents", l.status().Incidents, nil)
	})
}

func TestATaskThatFailsBecauseItsWorkerClosesRunsElsewhere(t *testing.T) {
	onGoWorkers(t, "", "replicas = 1\nprocesses = 2", func(_ *lab, c *client) {
		c.do(`import threading
from distributed import WorkerPlugin, get_worker
class Connection(WorkerPlugin):
    def setup(self, worker):
        worker.cut, worker.noticed = threading.Event(), threading.Event()
    def teardown(self, worker):
        worker.cut.set()
        worker.noticed.wait(5)
        time.sleep(0.2)
def query(gate, doomed):
    worker = get_worker()
    if worker.address != doomed:
        return "answer"
    gate.arrive()
    worker.cut.wait()
    worker.noticed.set()
    raise ConnectionError("closed by the plugin")
c.register_plugin(Connection())
doomed, gate = workers(c)[0], Gate()
queried = c.submit(query, gate, doomed, workers=[doomed], allow_other_workers=True)
until(gate.arrivals)
c.run(lambda dask_worker: dask_worker.loop.add_callback(dask_worker.close), workers=[doomed])`)
		c.expect("queried.result()", `"answer"`)
	})
}

func TestWhatATaskLeavesInACycleIsFreedBeforeTheNext(t *testing.T) {
	onGoWorkers(t, "", "replicas = 1", func(_ *lab, c *client) {
		c.do(`import weakref
from distributed import get_worker
def litter(_):
    earlier = vars(get_worker()).setdefault("litter", [])
    alive = sum(reference() is not None for reference in earlier)
    def cycle():
        return cycle
    earlier.append(weakref.ref(cycle))
    time.sleep(0.005)
    return alive`)
		// A collection that falls within a task may put its garbage off until a full one.
		c.expect("max(c.gather(c.map(litter, range(20)))) <= 2", "true")
	})
}
