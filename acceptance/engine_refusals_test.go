//go:build unix

package acceptance

import (
	"regexp"
	"testing"
)

func TestTheGoEngineRefusesWhatItCannotDo(t *testing.T) {
	if backendName != "local" {
		t.Skip("the backend makes no difference here")
	}
	l := newLab(t)
	l.run(l.step(cluster(`engine = "go"`), pool("cpu", "replicas = 1\nprocesses = 2\nthreads = 1\nmemory = \"2GB\"")).then(func() {
		c := l.client()
		c.do(`import threading
from distributed.diagnostics import MemorySampler
from distributed.diagnostics.progressbar import MultiProgressBar
x = c.submit(abs, -1)
async def read_feed():
    comm = await c.rpc.connect(c.scheduler.address)
    await comm.write({"op": "feed", "function": distributed.protocol.pickle.dumps(id)})
    await comm.read()`)
		for code, name := range map[string]string{
			`distributed.performance_report().__enter__()`:                  "performance_report",
			`c.sync(c.scheduler.performance_report, start=0, last_count=0)`: "performance_report",
			`c.sync(MultiProgressBar([x], group_by="spans").listen)`:        "A progress bar with group_by",
			`c.sync(read_feed)`:         "Scheduler.feed",
			`c.profile(scheduler=True)`: "Client.profile(scheduler=True)",
			`MemorySampler().sample(measure="optimistic").__enter__()`:   "MemorySampler with the measure 'optimistic'",
			`c.retire_workers(n=1, key=lambda worker: worker.host)`:      "Grouping the workers to close by a key",
			`c.sync(c.scheduler.workers_to_close, n=1, attribute="pid")`: "workers_to_close with the attribute pid",
			`c.sync(c.scheduler.dump_state)`:                             "The call dump_state",
		} {
			c.raises(code, "NotImplementedError.*"+regexp.QuoteMeta(name)+` needs .* engine = "python"`)
		}
		c.expect(`x.result()`, "1")

		// Nor does it retire a worker whose result cannot be pickled.
		c.do(`lock = c.submit(threading.Lock)
distributed.wait(lock)
holders = c.who_has([lock])[lock.key]`)
		c.expect(`c.retire_workers(holders), c.submit(lambda lock: lock.locked(), lock).result()`, "[{}, false]")
	}))
}
