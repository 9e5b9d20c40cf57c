import logging
import time

import dask
import distributed
from distributed import wait
from distributed.diagnostics import MemorySampler
from tools import inc, raised, until, workers

NOWHERE = "tls://127.0.0.1:1"


def ask(c, op, **arguments):
    return c.sync(getattr(c.scheduler, op), **arguments)


def status(c, key):
    return ask(c, "get_task_status", keys=[key])[key]


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def hold():
    while not getattr(distributed.get_worker(), "let_go", False):
        time.sleep(0.01)
    del distributed.get_worker().let_go


def case_where_results_are(c):
    first, second, _ = workers(c)
    x = c.submit(bytes, 100, key=("sized-1", 0), workers=[first])
    wait(x)
    return (
        list(c.nthreads().values()),
        c.nthreads([first, NOWHERE]) == {first: 2},
        c.who_has([x]) == {x.key: (first,)},
        c.who_has()[x.key] == (first,),
        ask(c, "who_has", keys=["unknown"]),
        x.key in c.has_what()[first],
        x.key in c.has_what([second])[second],
        dict(c.has_what([NOWHERE])),
        c.nbytes([x.key]),
        c.nbytes(summary=False)[x.key],
        raised(lambda: c.nbytes(["unknown"])),
        raised(lambda: c.processing([NOWHERE])),
        ask(c, "get_task_status", keys=[x.key, "unknown"]),
        sorted(ask(c, "get_task_prefix_states")["sized"].items()),
        ask(c, "add_keys", worker=NOWHERE, keys=[x.key]),
        ask(c, "add_keys", worker=first, keys=[x.key]),
    )


def case_a_running_task(c):
    first = workers(c)[0]
    held = c.submit(hold, key="held", workers=[first])
    after = c.submit(str, held, key="after")
    until(lambda: status(c, "after") and c.call_stack([after]))
    seen = (
        c.processing([first])[first],
        status(c, "held"),
        status(c, "after"),
        list(c.call_stack()) == [first],
        "hold" in c.call_stack([after])[first]["held"][0],
        ask(c, "check_idle"),
        raised(lambda: c.call_stack(keys=["unknown"])),
    )
    c.run(lambda dask_worker: setattr(dask_worker, "let_go", True), workers=[first])
    wait(after)
    since = until(lambda: ask(c, "check_idle")) and ask(c, "check_idle")
    return seen, c.call_stack(), ask(c, "check_idle") == since


def case_story(c):
    x = c.submit(inc, 1, key="storied")
    wait(x)
    return [step[1:4] for step in c.story("storied") if step[0] == "scheduler"]


def case_versions(c):
    versions = c.get_versions(check=True, packages=["yaml"])
    return versions["scheduler"]["packages"] == versions["client"]["packages"]


def case_recreate_locally(c):
    zero = c.submit(inc, -1)
    failed = c.submit(divmod, 1, zero)
    return (
        c.recreate_task_locally(c.submit(inc, zero)),
        raised(lambda: c.recreate_error_locally(c.submit(str, failed))),
        raised(lambda: c.recreate_task_locally("unknown")),
    )


def case_set_resources(c):
    last = workers(c)[-1]

    async def add_spare(dask_worker):
        await dask_worker.set_resources(spare=1)

    c.run(add_spare, workers=[last])
    x = c.submit(lambda: distributed.get_worker().address, resources={"spare": 1})
    resources = c.scheduler_info()["workers"][last]["resources"]
    return x.result() == last, resources["spare"] == 1


def case_set_restrictions(c):
    first, _, last = workers(c)
    held = c.submit(hold, key="gate", workers=[first])
    x = c.submit(lambda _: distributed.get_worker().address, held, key="moved")
    until(lambda: status(c, "moved"))
    ask(c, "set_restrictions", worker={"moved": last})
    c.run(lambda dask_worker: setattr(dask_worker, "let_go", True), workers=[first])
    return x.result() == last


def case_task_stream(c):
    with distributed.get_task_stream(c) as stream:
        wait(c.submit(inc, 1, key="streamed"))
        wait(c.submit(divmod, 1, 0, key="failed", retries=1))

    def keys(**window):
        return [record["key"] for record in c.get_task_stream(**window)]

    return (
        [(record["key"], record["status"], sorted(record)) for record in stream.data],
        [record["worker"] in workers(c) for record in stream.data],
        [span["action"] for span in stream.data[0]["startstops"]],
        keys(count=1),
        keys(start="1 hour")[-2:],
        keys(stop="1h"),
        keys(start=time.time() + 60),
    )


def case_task_metadata(c):
    with distributed.get_task_metadata() as collected:
        failed = c.submit(divmod, 1, 0, key="cause")
        futures = [c.submit(inc, 1, key="fine"), c.submit(str, failed, key="effect")]
        wait(futures)
    return sorted(collected.state.items()), sorted(collected.metadata.items())


def case_profile(c):
    first = workers(c)[0]
    wait(c.submit(spin, 0.2, workers=[first]))
    apart = c.profile(key="spin", merge_workers=False)
    return (
        sorted(c.profile()),
        "spin" in str(c.profile(workers=first)),
        sorted(apart) == workers(c),
        c.profile(workers=[NOWHERE])["count"],
    )


def case_logs(c):
    first = workers(c)[0]
    c.run(lambda: logging.getLogger("distributed.worker").warning("a mark"))
    ((level, line),) = c.get_worker_logs(n=1, workers=[first])[first]
    return (
        level,
        line.endswith("a mark"),
        sorted(c.get_worker_logs(nanny=True)) == workers(c),
        [[type(part) for part in entry] for entry in c.get_scheduler_logs(n=1)],
    )


def case_forward_logging(c):
    records, handler = [], logging.Handler()
    handler.emit = records.append
    logging.getLogger("forwarded").addHandler(handler)
    c.forward_logging("forwarded")
    wait(c.submit(lambda: logging.getLogger("forwarded").error("far %s", "away")))
    until(lambda: records)
    c.unforward_logging("forwarded")
    return records[0].levelname, records[0].getMessage()


def case_span(c):
    with distributed.span("outer"), distributed.span("inner"):
        return dask.delayed(inc)(1).compute(), c.submit(inc, 2).result()


def case_memory_sampler(c):
    sampler = MemorySampler()
    x = c.submit(bytes, 1_000_000)
    wait(x)
    with sampler.sample("held", measure="managed", interval=0.01):
        time.sleep(0.1)
    samples = sampler.samples["held"]
    return len(samples) > 1, samples[-1][1] >= 1_000_000


def case_a_nanny_is_admitted(c):
    async def register():
        comm = await c.rpc.connect(c.scheduler.address)
        await comm.write({"op": "register_nanny", "address": NOWHERE})
        reply = await comm.read()
        await comm.write({"status": "ok"})
        await comm.close()
        return reply["status"], type(reply["nanny-plugins"])

    return c.sync(register)


def case_progress_bars(c):
    from distributed.diagnostics.progressbar import MultiProgressBar, TextProgressBar

    class Grouped(MultiProgressBar):
        def _draw_bar(self, **_):
            pass

    total = c.submit(sum, c.map(abs, range(10)))
    plain = TextProgressBar([total], interval="10ms")._last_response
    grouped = Grouped([total], complete=True)
    c.sync(grouped.listen)
    by_prefix = grouped._last_response
    failed = TextProgressBar([c.submit(divmod, 1, 0)], interval="10ms")
    return sorted(plain.items()), sorted(by_prefix["all"].items()), failed.status
