//go:build unix

package acceptance

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// noFailures makes a stop that is counted as a crash fail its task at once.
const noFailures = `config = { "distributed.scheduler.allowed-failures" = 0 }`

func (l *lab) awaitDraining(pool string, n int) {
	l.t.Helper()
	l.await(fmt.Sprint(n, " replicas drain"), func(s *spec.Status) bool { return s.Pool(pool).Draining == n })
}

func TestScaleDownFinishesRunningTasksAndMovesWaitingOnesAndData(t *testing.T) {
	l := newLab(t)
	var c *client
	l.run(
		l.step(cluster(noFailures), pool("cpu", "replicas = 3")).then(func() {
			c = l.client()
			c.scatterEverywhere()
			c.do("futures = c.map(held, range(6))\nuntil(lambda: runs() == 3)")
		}),
		l.step(cluster(noFailures), pool("cpu", "replicas = 1\ntimeouts = { update = \"3s\" }")).warns("replicas_changing.*2 draining").then(func() {
			// Each draining worker is left with only the task that it runs.
			c.do("until(lambda: sorted(map(len, c.processing().values())) == [1, 1, 4])")
			c.expect(`Event("go").set(); c.gather(futures)`, "[0, 1, 2, 3, 4, 5]")
			l.awaitSize("cpu", 1)
			c.expect("[c.gather(futures), runs(), warned]", "[[0, 1, 2, 3, 4, 5], 6, []]")
			c.expectScatteredData()
			equal(t, "cancels", len(l.decisions("cpu", "cancel")), 0)
		}),
	)
}

func TestAChangedPoolRollsNewBeforeOld(t *testing.T) {
	l := newLab(t)
	var c *client
	var old []string
	l.run(
		l.step(cluster(noFailures), pool("cpu", "replicas = 2")).then(func() {
			c, old = l.client(), l.backend.Replicas(clusterName)
			c.scatterEverywhere()
			c.do("futures = c.map(lambda i: time.sleep(0.1) or i, range(100))")
		}),
		l.step(cluster(noFailures), pool("cpu", "replicas = 2\nthreads = 2"), allDataSources("cpu")).
			plans("dask_worker_pool.cpu", "Update").quietly().has("data.dask_cluster.main", "workers", "2", "threads", "4").
			then(func() {
				var order []string
				for _, d := range l.status().Decisions {
					if d.Action == "start" && !slices.Contains(old, d.Replica) || d.Action == "drain" {
						order = append(order, d.Action+": "+d.Reason)
					}
				}
				pair := []string{"start: it succeeds an outdated replica", "drain: its successor is ready"}
				equal(t, "the roll", order, slices.Concat(pair, pair))
				c.expect("sum(c.gather(futures))", "4950")
				c.expectScatteredData()
			}),
	)
}

func TestARenamedPoolHandsItsDataToItsSuccessor(t *testing.T) {
	l := newLab(t)
	var c *client
	named := func(name, size string) string {
		return pool("cpu", fmt.Sprintf("name = %q\n%s\nlifecycle { create_before_destroy = true }", name, size))
	}
	l.run(
		l.step(cluster(""), named("first", "replicas = 2")).then(func() {
			c = l.client()
			c.scatterEverywhere()
		}),
		l.step(cluster(""), named("second", "replicas = 1")).plans("dask_worker_pool.cpu", "CreateBeforeDestroy").quietly().
			then(func() { c.expectScatteredData() }),
		// The successor has no replica until the data calls for one.
		l.step(cluster(""), named("third", ""), autoscaler("cpu", 0, 2, "")).quietly().then(func() {
			c.expectScatteredData()
			equal(t, "pools", len(l.status().Pools), 1)
			equal(t, "ready replicas of the new one", l.status().Pool("third").Ready, 1)
		}),
	)
}

func TestSIGTERMDrainsEvenTheOnlyReplica(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster(noFailures), pool("cpu", "replicas = 1")).then(func() {
		c, first := l.client(), l.backend.Replicas(clusterName)[0]
		c.scatterEverywhere()
		c.do("future = c.submit(held, 5)\nuntil(runs)")
		l.backend.SignalReplica(clusterName, first, syscall.SIGTERM)
		l.awaitDraining("cpu", 1)
		c.expect(`c.submit(lambda: get_worker().name).result().startswith("`+first+`-")`, "false")
		c.do(`Event("go").set()`)
		l.awaitSize("cpu", 1)
		c.expect("[future.result(), runs(), warned]", "[5, 1, []]")
		c.expectScatteredData()
	}))
}

func TestAShuffleRunsToItsEndOnAReplicaThatDrains(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster(noFailures), pool("cpu", "replicas = 2\nthreads = 2")).then(func() {
		c := l.client()
		c.do(`import dask.dataframe as dd
def last_is_late(part):
    if 999 in part.k.values:
        held(0)
    return part
frame = dd.from_dict({"k": list(range(1000))}, npartitions=10)
frame = frame.map_partitions(last_is_late, meta=frame._meta).shuffle("k", shuffle_method="p2p").persist()
shuffles = lambda dask_worker: len(dask_worker.plugins["shuffle"].shuffle_runs._active_runs)
until(lambda: runs() and any(c.run(shuffles).values()))`)
		l.backend.SignalReplica(clusterName, l.backend.Replicas(clusterName)[0], syscall.SIGTERM)
		l.awaitDraining("cpu", 1)
		c.expect(`Event("go").set(); int(frame.k.sum().compute())`, "499500")
		l.awaitSize("cpu", 2)
		c.expect("[int(frame.k.sum().compute()), runs(), warned]", "[499500, 1, []]")
	}))
}

func TestDrainTimeoutMovesDataAndIsNoCrash(t *testing.T) {
	l := newLab(t)
	var c *client
	sized := func(n int) string { return pool("cpu", fmt.Sprintf("replicas = %d\ndrain_timeout = \"2s\"", n)) }
	l.run(
		l.step(cluster(noFailures), sized(2)).then(func() {
			c = l.client()
			c.scatterEverywhere()
			c.do("futures = [c.submit(lambda i, _: held(i), i, data) for i, data in enumerate(kept.values())]\nuntil(lambda: runs() == 2)")
		}),
		l.step(cluster(noFailures), sized(1)).warns(`data_lost.*interrupted 1 task\.`).then(func() {
			c.expect(`Event("go").set(); [c.gather(futures), runs()]`, "[[0, 1], 3]")
			c.expectScatteredData()
		}),
	)
}

func TestRemovingTheLastReplicasStopsAtOnceAndSaysWhatWasLost(t *testing.T) {
	l := newLab(t)
	var c *client
	l.run(
		l.step(cluster(""), pool("cpu", "replicas = 1")).then(func() {
			c = l.client()
			c.scatterEverywhere()
			c.do("done = c.submit(abs, -1)\nwait(done)\nfuture = c.submit(held, 1)\nuntil(runs)")
		}),
		l.step(cluster("")).warns(`interrupted 1 task and lost 2 results .*, of which 1 cannot be recomputed`).then(func() {
			equal(t, "replicas", l.backend.Replicas(clusterName), nil)
			c.awaitWarning("data_lost")
		}),
	)
}

func TestAReplicaThatHasNotEndedAfterItsDrainIsCancelled(t *testing.T) {
	l := newLab(t)
	l.run(
		l.step(cluster(""), pool("cpu", "replicas = 1")),
		l.step(cluster(""), pool("cpu", "replicas = 0")).
			after(func() { l.backend.SignalReplica(clusterName, l.backend.Replicas(clusterName)[0], syscall.SIGSTOP) }).
			then(func() {
				matches(t, "the cancels", fmt.Sprint(l.decisions("cpu", "cancel")), "has not ended 10s after its drain")
				equal(t, "replicas", l.backend.Replicas(clusterName), nil)
			}),
	)
}

func TestADrainWaitsOutABrokenRouteBetweenWorkers(t *testing.T) {
	l := newLab(t)
	var c *client
	l.run(
		l.step(cluster(""), pool("cpu", "replicas = 1")).then(func() {
			c = l.client()
			c.do(`numbers = c.scatter(list(range(4)), hash=False)
def refuse_peers_at_first(dask_worker):
    connect, refusals = dask_worker.rpc.connect, iter(range(12))
    async def refuse(address, *args, **kwargs):
        if address != dask_worker.scheduler.address and next(refusals, None) is not None:
            raise ConnectionRefusedError(address)
        return await connect(address, *args, **kwargs)
    dask_worker.rpc.connect = refuse
c.register_worker_callbacks(refuse_peers_at_first)`)
		}),
		l.step(cluster(""), pool("cpu", "replicas = 1\nthreads = 2")).then(func() {
			c.expect("sum(c.gather(numbers))", "6")
		}),
	)
}

// Half the keys are bad, so that some good one is sure to travel right after a bad one.
func TestAResultThatDoesNotPickleCostsNoOtherData(t *testing.T) {
	l := newLab(t)
	var c *client
	l.run(
		l.step(cluster(""), pool("cpu", "replicas = 1")).then(func() {
			c = l.client()
			c.do("import threading\nnumbers = c.scatter(list(range(20)), hash=False)\nlocks = c.map(lambda _: threading.Lock(), range(20))\nwait(locks)")
		}),
		l.step(cluster(""), pool("cpu", "replicas = 1\nthreads = 2")).warns(`lost 20 results .*, of which 0 cannot be recomputed`).then(func() {
			c.expect("[sum(c.gather(numbers)), c.submit(lambda held: held.locked(), locks[0]).result()]", "[190, false]")
		}),
	)
}
