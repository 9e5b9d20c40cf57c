//go:build unix

package acceptance

import (
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func TestADeadWorkerIsRestartedAndItsDeathExplained(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster(noFailures), pool("cpu", "replicas = 1\nmemory = \"400MB\"")).then(func() {
		c, before := l.client(), l.backend.Replicas(clusterName)
		c.do("import ctypes")
		for task, cause := range map[string]string{
			`print("last words", file=sys.stderr) or os._exit(3)`: "worker_died.*exited with code 3.*last words",
			`ctypes.string_at(0)`:                     `worker_died.*killed by signal 11 \(segmentation fault\).*string_at`,
			`(b"x" * 600_000_000, time.sleep(60))[1]`: `out_of_memory.*(with a limit of 381.5 MiB|OOMKilled)`,
		} {
			c.raises("c.submit(lambda: "+task+").result()", "KilledWorker")
			l.awaitIncident(cause)
			l.awaitSize("cpu", 1)
		}
		c.awaitWarning("out_of_memory.*Raise memory")
		c.expect("c.submit(abs, -1).result()", "1")
		equal(t, "the replica", l.backend.Replicas(clusterName), before)
	}))
}

func TestWorkersThatJoinAndDieAtOnceAreDriftWithTheirCause(t *testing.T) {
	l := newLab(t)
	broken, breakIt, mendIt := l.while()
	dies := preload(`import threading
def die():
    while not ` + broken + ` or get_worker().status.name != "running":
        time.sleep(0.05)
    print("can't start new thread")
    os._exit(11)
def dask_setup(worker):
    global get_worker
    get_worker = lambda: worker
    threading.Thread(target=die, daemon=True).start()`)
	config := []string{cluster(""), pool("cpu", "replicas = 1\n"+dies), allDataSources("cpu")}
	const cause = "has died . times in a row.*exited with code 11.*can't start new thread"
	drift := l.step(config...).after(func() {
		breakIt()
		matches(t, "the problem", l.awaitProblem(spec.WorkerDied), cause)
	})
	drift.PlanOnly, drift.ExpectNonEmptyPlan = true, true
	l.run(l.step(config...), drift, l.step(config...).after(mendIt).plans("dask_worker_pool.cpu", "Update").
		planWarns(cause).has("data.dask_worker_pool.cpu", "ready_replicas", "1", "problems.#", "0"))
}

func TestAWorkerThatLeaksToItsPauseThresholdGivesUpItsTasksAndRestarts(t *testing.T) {
	l := newLab(t)
	// Without stealing, only the product can move the tasks that wait on the paused worker.
	l.run(l.step(cluster(`config = { "distributed.scheduler.work-stealing" = false, "distributed.scheduler.allowed-failures" = 0 }`),
		pool("cpu", "replicas = 2\nmemory = \"600MB\"")).then(func() {
		c := l.client()
		c.scatterEverywhere()
		c.do(`leaky = list(kept)[0]
def leak():
    held(0)
    import psutil
    sys.leaked = b"x" * (520_000_000 - psutil.Process().memory_info().rss)
    time.sleep(1)
cause = c.submit(leak, workers=[leaky])
until(runs)
futures = [c.submit(lambda i, _: get_worker().address, i, kept[leaky]) for i in range(3)]
until(lambda: len(c.processing()[leaky]) == 4)
Event("go").set()`)
		c.expect("leaky in c.gather(futures)", "false")
		l.awaitIncident("worker_stuck.*nothing to spill")
		c.do("until(lambda: leaky not in c.nthreads())")
		l.awaitSize("cpu", 2)
		c.expectScatteredData()
		equal(t, "starts", len(l.decisions("cpu", "start")), 2)
	}))
}

func TestClientRestartAndTheNannysOtherCalls(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster(noFailures), pool("cpu", "replicas = 1\ncores = 2")).then(func() {
		c := l.client()
		c.expect("before = c.run(os.getpid)\nc.restart()\nlen(set(c.run(os.getpid).values()) - set(before.values()))", "2")
		c.expect(`before = c.run(os.getpid)
future = c.submit(held, 4)
until(runs)
busy = [w for w, tasks in c.processing().items() if tasks]
[list(c.restart_workers(busy).values()), len(set(c.run(os.getpid).values()) & set(before.values()))]`, `[["OK"], 1]`)
		c.expect(`Event("go").set(); future.result()`, "4")
		c.expect(`all("Registered to" in str(log) for log in c.get_worker_logs(nanny=True).values())`, "true")
		c.do(`def newest_lines():
    c.run(print, "the newest line")
    return [[line for _, line in log] for log in c.get_worker_logs(n=1, nanny=True).values()]
until(lambda: newest_lines() == [["the newest line"]] * 2)`)
		c.expect(`len(set(c.run(lambda: hash("seeded")).values()))`, "1")

		c.raises(`c.register_plugin(distributed.Environ({"A": "b"}))`, "cannot run a nanny plugin.*Use a WorkerPlugin")
		c.raises(`c.run(os.getpid, nanny=True)`, `"run" needs a Python nanny`)

		// Only the spec sizes a pool, so a worker that a client retires comes back.
		c.do("gone = list(c.nthreads())[0]\nc.retire_workers([gone])\nuntil(lambda: len(set(c.nthreads()) - {gone}) == 2)")
		equal(t, "incidents", l.status().Incidents, nil)
	}))
}

// idleProxy forwards to target, and drops any connection that is silent for the given time.
func idleProxy(t *testing.T, target string, limit time.Duration) (address string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				_ = near.Close()
				continue
			}
			drop := func() { _, _ = near.Close(), far.Close() }
			idle := time.AfterFunc(limit, drop)
			for _, pair := range [][2]net.Conn{{near, far}, {far, near}} {
				go func() {
					defer drop()
					_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
						idle.Reset(limit)
						return pair[0].Write(data)
					}), pair[1])
				}()
			}
		}
	}()
	return listener.Addr().String()
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func freePort() int {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// The times are half and a third of the scenario's, which asks more of the product.
func TestALongTaskSurvivesAProxyThatDropsSilentConnections(t *testing.T) {
	l, _ := localLab(t)
	port := freePort()
	proxy := idleProxy(t, fmt.Sprint("127.0.0.1:", port), 10*time.Second)
	behindProxy := fmt.Sprintf(`scheduler_port = %d
config = { "distributed.scheduler.contact-address" = "tls://%s", "distributed.scheduler.allowed-failures" = 0 }`, port, proxy)
	l.run(l.step(cluster(behindProxy), pool("cpu", "replicas = 1")).then(func() {
		c := l.client()
		c.expect("[c.scheduler.address, c.submit(lambda: time.sleep(30) or get_worker().scheduler.address).result()]",
			fmt.Sprintf(`["tls://%[1]s", "tls://%[1]s"]`, proxy))
		equal(t, "incidents", l.status().Incidents, nil)
	}))
}
