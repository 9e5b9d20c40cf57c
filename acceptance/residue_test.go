//go:build unix

package acceptance

import (
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func TestAWorkerThatCannotSpillStillReadsAndLeavesNoHalfFiles(t *testing.T) {
	l, _ := localLab(t)
	l.run(l.step(cluster(`config = { "distributed.worker.memory.target" = 0.005 }`), pool("cpu", "replicas = 1")).then(func() {
		c := l.client()
		c.do(`import glob, resource
kept = c.map(os.urandom, [1_000_000] * 12, pure=False)
wait(kept)
c.run(resource.setrlimit, resource.RLIMIT_FSIZE, (100_000, 100_000))
def files(dask_worker):
    return len(glob.glob(dask_worker.local_directory + "/storage/*"))`)
		c.expect("sum(c.run(files).values()) > 5", "true")
		c.expect("sum(c.gather(c.map(len, kept)))", "12000000")
		matches(t, "the logs", l.logs(), "Spill to disk failed")
		c.do("del kept\nuntil(lambda: not any(c.run(lambda dask_worker: len(dask_worker.data)).values()))")
		c.expect("sum(c.run(files).values())", "0")
	}))
}

func TestAStockWorkerDropsACopyThatWasReleasedOnItsWay(t *testing.T) {
	l, _ := localLab(t)
	l.run(l.step(cluster(`engine = "python"`), pool("cpu", "replicas = 1\nprocesses = 2")).then(func() {
		c := l.client()
		// To the scheduler, a key that it never knew is one that it has forgotten.
		c.do(`giver, taker = c.nthreads()
c.run(lambda dask_worker: dask_worker.update_data({"forgotten": 1}), workers=[giver])
async def copy(dask_scheduler):
    return list(await dask_scheduler.gather_on_worker(taker, {"forgotten": [giver]}))`)
		c.expect("c.run_on_scheduler(copy)", "[]")
		c.do("until(lambda: not c.run(lambda dask_worker: len(dask_worker.data))[taker])")
	}))
}

func TestACopyThatIsAskedForJustAfterItWasDroppedIsReallyThere(t *testing.T) {
	dropAndCopy := `async def replicate_twice():
    await c.scheduler.replicate(keys=[f.key for f in data], n=1)
    await c.scheduler.replicate(keys=[f.key for f in data])
def drop_and_copy():
    c.sync(replicate_twice)`
	if engineName == spec.EnginePython {
		// Only its memory manager drops copies without waiting.
		dropAndCopy = `async def as_in_a_drain(dask_scheduler):
    source, taker, _ = dask_scheduler.workers
    dask_scheduler.request_remove_replicas(taker, list(dask_scheduler.tasks), stimulus_id="test")
    await dask_scheduler.gather_on_worker(taker, {key: [source] for key in dask_scheduler.tasks})
def drop_and_copy():
    c.replicate(data)
    c.run_on_scheduler(as_in_a_drain)
    time.sleep(0.02)`
	}
	l := newLab(t)
	l.run(l.step(cluster(`config = { "distributed.scheduler.active-memory-manager.start" = false }`), pool("cpu", "replicas = 1\nprocesses = 3\nmemory = \"3GB\"")).then(func() {
		l.client().expect(dropAndCopy+`
data = c.scatter(list(range(20)), hash=False)
def copies():
    drop_and_copy()
    return sum(c.run(lambda dask_worker: len(dask_worker.data)).values())
list({copies() for _ in range(40)})`, "[60]")
	}))
}

func TestATransferThatBreaksLeavesItsStoryInTheLogButNotItsData(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster(""), pool("cpu", "replicas = 1")).then(func() {
		l.client().expect(`import gc, weakref, numpy
parcel = c.submit(numpy.ones, 1_000_000, key="parcel")
wait(parcel)
async def hang_up_on_it(dask_worker, reads):
    gc.disable()
    dask_worker.parcel = weakref.ref(dask_worker.data["parcel"])
    comm = await distributed.core.connect(dask_worker.address, **dask_worker.connection_args)
    await comm.write({"op": "get_data", "keys": ["parcel"]})
    if reads:
        await comm.read()
    comm.abort()
for reads in False, True:
    c.run(hang_up_on_it, reads=reads)
    until(lambda: str(c.get_worker_logs()).count("failed during get data") > reads)
del parcel
until(lambda: all(c.run(lambda dask_worker: dask_worker.parcel() is None).values()))
"CommClosedError" in str(c.get_worker_logs())`, "true")
	}))
}

func TestATaskThatWasProfiledLetsGoOfItsInput(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster(""), pool("cpu", "replicas = 1")).then(func() {
		l.client().do(`import gc, weakref, numpy
c.run(gc.disable)
def use(parcel):
    get_worker().parcel = weakref.ref(parcel)
    until(lambda: get_worker().profile_keys)
c.submit(use, c.submit(numpy.ones, 10)).result()
until(lambda: all(c.run(lambda dask_worker: dask_worker.parcel() is None).values()))`)
	}))
}
