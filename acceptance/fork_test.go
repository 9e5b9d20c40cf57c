//go:build unix

package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestForkedWorkersShareMemoryAndNothingElse(t *testing.T) {
	l := newLab(t)
	// This loads numpy's generator before the fork, as importing numpy 1 does.
	customize := func(release int) {
		code := fmt.Sprintf("import numpy.random, sys\nsys.release = %d\n", release)
		check(os.WriteFile(filepath.Join(l.backend.SharedDir(), "sitecustomize.py"), []byte(code), 0o644))
	}
	customize(1)
	settings := fmt.Sprintf("replicas = 1\ncores = 3\nmemory = \"2GB\"\nenv = { PYTHONPATH = %q }", l.backend.SharedDir())
	l.run(l.step(cluster(noFailures), pool("cpu", settings)).then(func() {
		c := l.client()
		if runtime.GOOS == "linux" {
			// Separate interpreters share their libraries too, but none of their heaps.
			c.expect(`def shared_heap():
    import psutil
    return sum(m.shared_dirty for m in psutil.Process().memory_maps() if m.path in ("[anon]", "[heap]"))
[size > 10e6 for size in c.run(shared_heap).values()]`, "[true, true, true]")
		}
		c.expect(`len(set(c.run(os.getpgrp).values()))`, "3")
		c.do(`def draw():
    import random, uuid, numpy, dask.array
    array = dask.array.random.random(1).compute(scheduler="sync")
    return random.random(), numpy.random.random(), array[0], uuid.uuid4().hex, distributed.Future._uid
draws = list(c.run(draw).values())`)

		// The oldest forked the others, and its end costs them nothing. Successors import anew.
		customize(22)
		c.do(`names = {w["name"]: address for address, w in c.scheduler_info()["workers"].items()}
born = c.run(lambda: __import__("psutil").Process().create_time())
first, second, last = sorted(names, key=lambda name: born[names[name]])
kept = {names[last]: c.scatter(f"only on {names[last]}", workers=[names[last]])}
c.restart_workers([names[first], names[second]])
draws += c.run(draw, workers=list(set(c.nthreads()) - set(kept))).values()`)
		c.expectScatteredData()
		c.expect(`[len(set(kind)) for kind in zip(*draws)]`, "[5, 5, 5, 5, 5]")
		c.expect(`sorted(c.run(lambda: sys.release).values())`, "[1, 22, 22]")

		c.raises(`c.submit(os._exit, 7, workers=[last]).result()`, "KilledWorker")
		l.awaitIncident("worker_died.*exited with code 7")
	}))
}
