//go:build unix

package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// while returns Python that is true while a file exists, and a function that removes the file.
func (l *lab) while() (condition string, begin, end func()) {
	flag := filepath.Join(l.backend.SharedDir(), "flag")
	return fmt.Sprintf("os.path.exists(%q)", flag),
		func() { check(os.WriteFile(flag, nil, 0o600)) },
		func() { check(os.Remove(flag)) }
}

func TestKilledReplicasAreReplacedAndAllTasksFinish(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster(""), pool("cpu", "replicas = 4")).then(func() {
		c, before := l.client(), l.backend.Replicas(clusterName)
		c.do("futures = c.map(held, range(100))\nuntil(lambda: runs() == 4)")
		for _, replica := range before[:2] {
			l.backend.SignalReplica(clusterName, replica, syscall.SIGKILL)
			l.awaitIncident("replica_lost.*" + replica)
		}
		c.expect(`Event("go").set(); sum(c.gather(futures))`, "4950")
		l.awaitSize("cpu", 4)
		equal(t, "replicas", len(l.backend.Replicas(clusterName)), 4)
		equal(t, "starts", len(l.decisions("cpu", "start")), 6)
	}))
}

func TestTwoOfTenFailedStartsAreReplacedAndTheirLogsShown(t *testing.T) {
	l := newLab(t)
	firstTwoFail := preload(fmt.Sprintf(`for n in "12":
    try:
        os.mkdir(os.path.join(%q, n))
    except FileExistsError:
        continue
    sys.exit("bad node " + n)`, l.backend.SharedDir()))
	l.run(l.step(cluster(""), pool("cpu", "replicas = 10\n"+firstTwoFail), allDataSources("cpu")).
		warns("exited with code 1 before it registered.*bad node 1").warns("bad node 2").
		has("data.dask_worker_pool.cpu", "ready_replicas", "10", "problems.#", "0", "incidents.#", "2").
		then(func() { equal(t, "starts", len(l.decisions("cpu", "start")), 12) }))
}

func TestWhenAllStartsFailThereIsBackoffAProblemAndAnotherTry(t *testing.T) {
	l := newLab(t)
	broken, breakIt, mendIt := l.while()
	sized := func(n int) []string {
		fails := preload("if " + broken + ": import no_such_module")
		return []string{cluster(""), pool("cpu", fmt.Sprintf("replicas = %d\n%s", n, fails)), allDataSources("cpu")}
	}
	const cause = "worker_died.*0 of 10 replicas ready.*No module named 'no_such_module'"
	l.run(
		l.step(sized(0)...),
		l.step(sized(10)...).after(breakIt).fails(cause),
		l.step(sized(10)...).after(func() {
			c := l.client()
			c.do("future = c.submit(abs, -1)")
			c.awaitWarning(cause)
			c.close()
			output, _ := l.daskctl("status", l.poolID("cpu"))
			matches(t, "daskctl status", output, cause)

			// The fourth round is followed by half a minute's rest, which the apply must cut short.
			l.await("the fourth round has failed", func(s *spec.Status) bool { return len(s.Incidents) >= 13 })
			time.Sleep(3 * time.Second)
			equal(t, "starts", len(l.decisions("cpu", "start")), 13)
			mendIt()
		}).plans("dask_worker_pool.cpu", "Update").planWarns(cause).has("data.dask_worker_pool.cpu", "ready_replicas", "10", "problems.#", "0"),
	)
}

func TestAReplicaThatHangsAtStartIsAProblemWithItsLog(t *testing.T) {
	l := newLab(t)
	hangs := preload(`print("reading from a slow disk"); time.sleep(600)`)
	l.run(l.step(cluster(""), pool("cpu", "replicas = 1\nwait_for_ready = false\nstart_timeout = \"8s\"\n"+hangs)).then(func() {
		matches(t, "the problem", l.awaitProblem(spec.StartTimedOut), "0 of its 1 worker registered after 8s.*reading from a slow disk")
	}), l.step(cluster("")))
}

func TestWhenTheHeadIsKilledTheSameReplicasRejoin(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster(""), pool("cpu", ""), autoscaler("cpu", 3, 5, "")).then(func() {
		replicas, workers, address := l.backend.Replicas(clusterName), l.workers(), l.status().Address
		l.backend.CrashHead(clusterName)
		l.eventually("new workers have registered", func() bool {
			now := l.workers()
			return len(now) == 3 && !slices.Equal(now, workers)
		})
		equal(t, "the replicas", l.backend.Replicas(clusterName), replicas)
		if backendName == spec.YARN {
			// The next attempt may be on another node.
			matches(t, "the address", l.status().Address, address[strings.LastIndex(address, ":"):]+"$")
		} else {
			equal(t, "the address", l.status().Address, address)
		}
		equal(t, "starts by the new head", len(l.decisions("cpu", "start")), 0)
		equal(t, "incidents", len(l.status().Incidents), 1)
		l.awaitIncident("head_restarted.*without the tasks and data")

		// The new head did not start them, and must see them end all the same.
		l.backend.SignalReplica(clusterName, replicas[0], syscall.SIGKILL)
		l.awaitIncident("replica_lost")
		l.awaitSize("cpu", 3)
		l.client().expect("c.submit(abs, -1).result()", "1")
	}))
}

func TestAReplicaWithNoHeadEndsItselfAfterDeathTimeout(t *testing.T) {
	if backendName == spec.YARN {
		t.Skip("YARN ends the containers of an application that has ended")
	}
	l := newLab(t)
	config := []string{cluster(""), pool("brief", "replicas = 1\ndeath_timeout = \"2s\""), pool("patient", "replicas = 1")}
	var before []string
	l.run(
		l.step(config...).then(func() { before = l.backend.Replicas(clusterName) }),
		l.step(config...).after(func() {
			l.backend.KillHead(clusterName)
			l.eventually("only the patient replica is left", func() bool { return slices.Equal(l.backend.Replicas(clusterName), before[1:]) })
			matches(t, "the logs", l.logs(), "could not be reached for death_timeout, 2s")
		}).then(func() {
			equal(t, "workers", l.status().Workers, 2)
			equal(t, "the patient replica", l.backend.Replicas(clusterName)[1], before[1])
		}),
	)
}

func TestAPoolWithAnotherDaskIsRefusedWithBothVersions(t *testing.T) {
	l := newLab(t)
	older := fmt.Sprintf("env = { PYTHONPATH = %q }", olderDask)
	const cause = `version_mismatch in pool "cpu".*dask 2026.7.1.*but the head has .*dask 2026.8.0`
	var before []string
	l.run(
		l.step(cluster(""), pool("cpu", "replicas = 1\n"+older)).fails(cause),
		l.ifProbed(l.step(cluster(""), pool("cpu", older)).fails(cause)),
		l.step(cluster(""), pool("cpu", "replicas = 1")).plans("dask_worker_pool.cpu", "Create").then(func() { before = l.workers() }),
		l.step(cluster(""), pool("cpu", "replicas = 1\n"+older)).fails(cause),
		l.step(cluster(""), pool("cpu", "replicas = 1")).then(func() { equal(t, "the workers", l.workers(), before) }),
	)
}

func TestAPeerThatHangsUpBeforeTLSIsDialledAgainByClientsAndWorkers(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster(""), pool("cpu", "replicas = 1")).then(func() {
		l.client().expect(`import asyncio, socket
async def dial_one_that_hangs_up(dask_worker):
    with socket.create_server(("127.0.0.1", 0)) as server:
        asyncio.get_running_loop().add_reader(server, lambda: server.accept()[0].close())
        try:
            await distributed.core.connect(f"tls://127.0.0.1:{server.getsockname()[1]}", timeout=0.3, **dask_worker.connection_args)
        except Exception as error:
            return type(error).__name__
        finally:
            asyncio.get_running_loop().remove_reader(server)
[c.sync(dial_one_that_hangs_up, c), *c.run(dial_one_that_hangs_up).values()]`, `["OSError", "OSError"]`)
	}))
}
