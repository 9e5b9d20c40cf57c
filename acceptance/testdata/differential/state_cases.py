"""What monitoring code reads of a worker and of the tasks that it has run."""

import re
import threading
import time

import dask.array as da
from distributed import get_task_stream, get_worker, secede, wait
from gates import Gate
from load import ask_worker, burst, delivered, occupied, on, step
from tools import inc, until, workers


def case_the_shape_of_a_worker(c):
    def shape(dask_worker):
        state = dask_worker.state
        return (
            state.nthreads,
            state.address == dask_worker.address,
            dask_worker.status.name,
            dask_worker.memory_manager.memory_limit,
            state.total_resources.get("licence", 0),
        )

    return sorted(c.run(shape).values())


def case_counts_on_a_busy_worker(c):
    def counts(dask_worker):
        state = dask_worker.state
        return (
            state.executing_count,
            [task.state for task in state.executing],
            {task.key for task in state.executing} == dask_worker.active_keys,
            len(dask_worker.active_threads),
            len(state.ready),
        )

    worker = workers(c)[0]
    burst(c, worker)
    with occupied(c, worker):
        waiting = c.map(step, [None] * 3, **on(worker))
        delivered(c, worker)
        busy = ask_worker(c, worker, counts)
    wait(waiting)
    return busy, ask_worker(c, worker, counts)


def case_executed_tasks_are_counted(c):
    def executed(dask_worker):
        return dask_worker.state.executed_count

    worker = workers(c)[0]
    before = ask_worker(c, worker, executed)
    wait(c.map(divmod, [1] * 10, range(10), **on(worker)))
    return ask_worker(c, worker, executed) - before


def case_the_state_of_each_kind_of_task(c):
    def states(keys, dask_worker):
        tasks = dask_worker.state.tasks
        return [tasks[key].state if key in tasks else None for key in keys]

    def aside(gate):
        secede()
        gate.hold()

    worker, gate = workers(c)[0], Gate()
    futures = [
        c.submit(inc, 1, **on(worker)),
        c.scatter("stated", workers=[worker]),
    ]
    wait(futures)
    futures.append(c.submit(aside, gate, **on(worker)))
    until(gate.arrivals)
    with occupied(c, worker):
        futures.append(c.submit(inc, 2, **on(worker)))
        delivered(c, worker)
        keys = [future.key for future in futures]
        seen = ask_worker(c, worker, states, keys)
        gate.open()
    wait(futures)
    c.cancel(futures)
    delivered(c, worker)
    return seen, ask_worker(c, worker, states, keys)


def case_stored_data_and_its_size(c):
    def stored(key, dask_worker):
        data, task = dask_worker.data, dask_worker.state.tasks[key]
        return (
            len(data[key]),
            key in list(data),
            key in data.fast,
            key in dask_worker.keys(),  # noqa: SIM118
            task.nbytes,
            dask_worker.state.nbytes >= task.nbytes,
        )

    first, second, _ = workers(c)
    source = c.submit(bytes, 50_000, **on(first))
    wait(c.submit(len, source, **on(second)))
    return [ask_worker(c, worker, stored, source.key) for worker in (first, second)]


def case_a_spilled_result_is_read_back(c):
    def spill(key, dask_worker):
        while key in dask_worker.data.fast:
            dask_worker.data.evict()
        return key in dask_worker.data.slow

    first, second, _ = workers(c)
    source, seen = c.submit(list, "abc", **on(first)), []
    wait(source)
    for reader in (first, second):
        seen.append(ask_worker(c, first, spill, source.key))
        seen.append(c.submit("".join, source, **on(reader)).result())
    return seen, ask_worker(c, first, spill, source.key), source.result()


def case_transfers_are_logged_at_both_ends(c):
    def last(log, dask_worker):
        entry = getattr(dask_worker, log)[-1]
        return entry["who"], entry["keys"], entry["total"]

    first, second, _ = workers(c)
    source = c.submit(bytes, 1000, key="logged-transfer", workers=[first])
    wait(c.submit(len, source, **on(second)))
    until(
        lambda: (
            not ask_worker(
                c, first, lambda dask_worker: dask_worker.transfer_outgoing_count
            )
        )
    )
    receiver, *sent = ask_worker(c, first, last, "transfer_outgoing_log")
    sender, *received = ask_worker(c, second, last, "transfer_incoming_log")
    return (sender, receiver) == (first, second), sent, received


def case_heartbeats_report_the_load(c):
    def metrics():
        return c.scheduler_info()["workers"][worker]["metrics"]

    def is_loaded():
        seen = metrics()
        counts = [seen["task_counts"].get(state) for state in ("executing", "ready")]
        return counts == [2, 3] and seen["managed_bytes"] >= 1_000_000

    worker = workers(c)[0]
    stored = c.submit(bytes, 1_000_000, **on(worker))
    wait(stored)
    with occupied(c, worker):
        waiting = c.map(step, [None] * 3, **on(worker))
        until(is_loaded)
        seen = metrics()
    wait(waiting)
    return sorted(seen["spilled_bytes"]), sorted(seen["transfer"]), seen["memory"] > 0


def case_call_stacks_are_of_running_tasks_only(c):
    worker = workers(c)[0]
    burst(c, worker)
    with occupied(c, worker):
        waiting = c.submit(step, **on(worker))
        delivered(c, worker)
        stacks = c.call_stack()[worker]
    wait(waiting)
    shown = [
        re.findall(r"in (step|hold)\n", "".join(stack)) for stack in stacks.values()
    ]
    return waiting.key in stacks, shown


def case_a_profile_is_filed_under_its_own_task(c):
    def sampled(gate):
        gate.hold()

    worker, gate = workers(c)[0], Gate()
    burst(c, worker)
    future = c.submit(sampled, gate, **on(worker))
    until(lambda: "'hold'" in str(c.profile(key="sampled")))
    gate.open()
    wait(future)
    return ["'sampled'" in str(c.profile(key=key)) for key in ("sampled", "step")]


def case_a_task_stream_record_tells_of_its_own_task(c):
    def timed(_):
        return threading.get_ident(), time.time() + get_worker().scheduler_delay

    with get_task_stream(c) as stream:
        futures = c.map(timed, range(30), **on(workers(c)[0]))
        found = dict(zip([f.key for f in futures], c.gather(futures), strict=True))
    spans = {}
    for record in stream.data:
        if record["key"] in found:
            (span,) = record["startstops"]
            thread, moment = found[record["key"]]
            # The estimate of the clocks' difference moves with each heartbeat.
            spans[record["key"]] = (
                record["thread"] == thread,
                span["start"] <= span["stop"],
                abs(span["start"] - moment) < 10,
                record["nbytes"],
                record["typename"],
            )
    return len(spans), set(spans.values())


def case_the_task_stream_shows_a_transfer(c):
    first, second, _ = workers(c)
    source = c.submit(inc, 1, **on(first))
    wait(source)
    with get_task_stream(c) as stream:
        reader = c.submit(inc, source, **on(second))
        wait(reader)
    (record,) = (record for record in stream.data if record["key"] == reader.key)
    return [
        (span["action"], span.get("source") == first, span["start"] <= span["stop"])
        for span in record["startstops"]
    ]


def case_metadata_outlasts_its_task(c):
    def note():
        worker = get_worker()
        worker.state.tasks[worker.get_current_task()].metadata["rows"] = 3

    def read(dask_worker):
        task = dask_worker.state.tasks.get("noted")
        return task and task.metadata

    noted = c.submit(note, key="noted")
    noted.result()
    return [metadata for metadata in c.run(read).values() if metadata]


def case_metrics_go_on_after_a_shuffle(c):
    def reported_at():
        return [w["metrics"]["time"] for w in c.scheduler_info()["workers"].values()]

    da.ones((8, 8), chunks=(8, 1)).rechunk((1, 8), method="p2p").sum().compute()
    ended = time.time()
    return until(lambda: min(reported_at()) > ended + 1)


def case_a_task_sees_its_own_cancellation(c):
    def work_until_cancelled(gate):
        worker = get_worker()
        task = worker.state.tasks[worker.get_current_task()]
        gate.arrive(task.state)
        until(lambda: task.state != "executing")
        gate.arrive(task.state)

    gate = Gate()
    future = c.submit(work_until_cancelled, gate)
    until(gate.arrivals)
    future.cancel()
    until(lambda: len(gate.arrivals()) == 2)
    return gate.arrivals()
