//go:build unix

package acceptance

import (
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// idleRounds is long enough for several of the tests' idle timeouts to pass.
const idleRounds = 6 * time.Second

func TestTheFirstTaskStartsOneReplicaWhichGoesWholeAfterIt(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster(""), pool("cpu", "cores = 4"), autoscaler("cpu", 0, 3, "")).quietly().then(func() {
		equal(t, "replicas before any task", l.backend.Replicas(clusterName), nil)
		c := l.client()
		c.do("future = c.submit(held, 1)\nuntil(runs)")
		l.awaitSize("cpu", 1)
		time.Sleep(idleRounds)
		equal(t, "workers while one runs the task", l.status().Workers, 4)
		c.expect(`Event("go").set(); [future.result(), runs()]`, "[1, 1]")
		equal(t, "drains while the task ran", l.decisions("cpu", "drain"), []spec.Decision{})

		c.do("del future")
		l.awaitSize("cpu", 0)
		equal(t, "replicas after it", l.backend.Replicas(clusterName), nil)
		equal(t, "starts", len(l.decisions("cpu", "start")), 1)
		equal(t, "cancels of a replica that ended by itself", len(l.decisions("cpu", "cancel")), 0)
		equal(t, "incidents", l.status().Incidents, nil)
	}))
}

func TestAMinimumOfOneKeepsAllNineWorkersHoweverLongTheyIdle(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster(""), pool("cpu", "cores = 36\nprocesses = 9\nmemory = \"9GB\""), autoscaler("cpu", 1, 4, "")).then(func() {
		before := l.workers()
		equal(t, "workers when apply returns", len(before), 9)
		time.Sleep(idleRounds)
		equal(t, "workers", l.workers(), before)
		equal(t, "starts", len(l.decisions("cpu", "start")), 1)
	}))
}

func TestLongTasksOfANewKindReachTheMaximumBeforeAnyEnds(t *testing.T) {
	l := newLab(t)
	var c *client
	config := []string{cluster(""), pool("cpu", ""), autoscaler("cpu", 2, 6, ""), allDataSources("cpu")}
	l.run(
		l.step(config...).then(func() {
			c = l.client()
			c.do("futures = c.map(held, range(12))")
			l.awaitSize("cpu", 6)
			c.expect("until(lambda: runs() == 6) and [f.status for f in futures if f.done()]", "[]")
		}),
		l.step(config...).plansNothing().has("data.dask_worker_pool.cpu", "desired_replicas", "6", "workers", "6").then(func() {
			c.expect(`Event("go").set(); sum(c.gather(futures))`, "66")
			l.awaitSize("cpu", 2)
			c.expect("[sum(c.gather(futures)), runs()]", "[66, 12]")
			equal(t, "starts", len(l.decisions("cpu", "start")), 6)
		}),
	)
}

func TestEachPoolGrowsForItsOwnTasks(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster(""),
		pool("plain", ""), autoscaler("plain", 0, 2, ""),
		pool("gpu", "resources = { GPU = 1 }"), autoscaler("gpu", 0, 2, ""),
	).then(func() {
		c := l.client()
		c.expect(`c.submit(lambda: get_worker().name[:3], resources={"GPU": 1}).result()`, `"gpu"`)
		equal(t, "plain starts for a GPU task", len(l.decisions("plain", "start")), 0)
		l.awaitSize("gpu", 0)

		c.expect(`sum(c.gather(c.map(abs, range(100))))`, "4950")
		equal(t, "gpu starts, after plain tasks too", len(l.decisions("gpu", "start")), 1)

		c.do(`wrong = c.submit(abs, -1, resources={"TPU": 1})`)
		c.awaitWarning("no_pool_for_work.*1 task with resources TPU=1: gpu has GPU=1; plain has no resources")
		c.do(`del wrong; lost = c.submit(abs, -2, workers=["tls://127.0.0.1:1"])`)
		c.awaitWarning("no_worker_for_work")
		c.expect(`del lost; c.submit(abs, -3, workers=["tls://127.0.0.1:1"], allow_other_workers=True).result()`, "3")
	}))
}

func TestAnExclusivePoolTakesOnlyTasksThatAskForIt(t *testing.T) {
	l := newLab(t)
	special := pool("special", "replicas = 1\nresources = { licence = 1 }\nexclusive = true")
	var c *client
	l.run(
		l.step(cluster(""), special).then(func() {
			c = l.client()
			c.do("where = lambda *_: time.sleep(0.02) or get_worker().name.split('-')[0]\nfutures = c.map(where, range(100))")
			c.awaitWarning("no_pool_for_work.*special has licence=1 and is exclusive")
		}),
		l.step(cluster(""), special, pool("cpu", "replicas = 1")).then(func() {
			c.expect("list(set(c.gather(futures)))", `["cpu"]`)
			c.expect(`near = c.submit(where, "x", resources={"licence": 1}); [near.result(), c.submit(where, near).result()]`, `["special", "cpu"]`)
			c.expect(`import dask.dataframe as dd, pandas as pd
frame = dd.from_dict({"k": list(range(100))}, npartitions=8).shuffle("k", shuffle_method="p2p").persist()
wait(frame)
list({c.run(lambda dask_worker: dask_worker.name)[w].split("-")[0] for ws in c.who_has(frame).values() for w in ws})`, `["cpu"]`)
		}),
	)
}

func TestTheLastCopyOfDataKeepsAReplicaAndMuchDataAddsOne(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster(""), pool("cpu", `memory = "500MB"`), autoscaler("cpu", 0, 3, "")).then(func() {
		c := l.client()
		c.do(`small = c.scatter("from zero workers")`)
		time.Sleep(idleRounds)
		equal(t, "drains of the only holder", len(l.decisions("cpu", "drain")), 0)

		c.do("large = [c.scatter(os.urandom(20_000_000), hash=False) for _ in range(16)]")
		l.awaitSize("cpu", 2)
		matches(t, "the reason", l.decisions("cpu", "resize")[1].Reason, "1 to 2: it holds .* MiB of data")

		c.do("del large")
		l.awaitSize("cpu", 1)
		c.expect("small.result()", `"from zero workers"`)
		c.do("del small")
		l.awaitSize("cpu", 0)
	}))
}

func TestFixedToAutoscaledAndBackLosesNothing(t *testing.T) {
	l := newLab(t)
	var c *client
	l.run(
		l.step(cluster(""), pool("cpu", "replicas = 2")).then(func() {
			c = l.client()
			c.scatterEverywhere()
		}),
		l.step(cluster(""), pool("cpu", "")).quietly().then(func() { equal(t, "the size it keeps", l.status().Pool("cpu").Ready, 2) }),
		l.step(cluster(""), pool("cpu", ""), autoscaler("cpu", 0, 4, "")).plans("dask_worker_pool.cpu", "NoOp").then(func() {
			l.awaitSize("cpu", 1)
			c.expectScatteredData()
		}),
		l.step(cluster(""), pool("cpu", "replicas = 3")).plans("dask_worker_pool.cpu", "Update").quietly().then(func() {
			equal(t, "ready replicas", l.status().Pool("cpu").Ready, 3)
			c.expectScatteredData()
		}),
		l.step(cluster(""), pool("cpu", ""), autoscaler("cpu", 2, 2, "")).quietly().then(func() {
			equal(t, "replicas under the new maximum", len(l.backend.Replicas(clusterName)), 2)
			c.expectScatteredData()
			c.expect("warned", "[]")
		}),
	)
}

func TestScattersAreWorkForTheAutoscaler(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster(""), pool("cpu", ""), autoscaler("cpu", 0, 3, "")).then(func() {
		c := l.client()
		c.expect(`c.scatter("from zero", direct=has_route).result()`, `"from zero"`)
		c.do("futures = c.map(held, range(6))")
		l.awaitSize("cpu", 3)
		// The pool is idle but for these, for longer than its idle timeout.
		c.expect(`Event("go").set(); wait(futures); del futures
blobs, end = [os.urandom(2_000_000) for _ in range(12)], time.time() + 6
while time.time() < end:
    for direct in (False, has_route):
        assert c.gather(c.scatter(blobs, hash=False, direct=direct)) == blobs
warned`, "[]")
		l.awaitSize("cpu", 0)
	}))
}

func TestAMistakeInOneTasksResourcesIsItsOwnProblem(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster(""), pool("cpu", "replicas = 1")).then(func() {
		c := l.client()
		c.scatterEverywhere()
		c.do(`bad = [c.submit(abs, i, resources={"memory": amount}) for i, amount in enumerate(["4GB", float("inf"), float("nan")])]`)
		c.awaitWarning("no_pool_for_work.*is not a finite number")
		c.expectScatteredData()
	}))
}
