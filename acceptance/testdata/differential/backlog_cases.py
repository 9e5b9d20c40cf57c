"""Tasks that wait on a busy worker: their order, their cancellation and their theft."""

import asyncio

from distributed import get_worker, secede, wait
from gates import Gate
from load import ask_worker, burst, delivered, occupied, on, step
from tools import holders, inc, until, workers


def order_of_priorities(c, worker):
    log, futures = Gate(), []
    with occupied(c, worker) as thread:
        # The urgent ones come when the worker has long had the others.
        for priorities in ([-1, 0, -7], [3, 8, -2]):
            futures += [
                c.submit(step, log.arrive, p, **on(worker, priority=p))
                for p in priorities
            ]
            delivered(c, worker)
        thread.open()
        wait(futures)
    return log.arrivals()


def case_priority_orders_a_busy_worker(c):
    return order_of_priorities(c, workers(c)[1])


def case_priority_orders_a_busy_worker_after_tiny_tasks(c):
    worker = workers(c)[0]
    burst(c, worker)
    return order_of_priorities(c, worker)


def case_earlier_submissions_go_first(c):
    worker, log = workers(c)[0], Gate()
    with occupied(c, worker) as thread:
        futures = [
            c.submit(step, log.arrive, i, **on(worker, fifo_timeout="0ms"))
            for i in range(6)
        ]
        delivered(c, worker)
        thread.open()
        wait(futures)
    return log.arrivals()


def case_a_cancelled_task_that_waits_never_runs(c):
    worker, log = workers(c)[0], Gate()
    burst(c, worker)
    with occupied(c, worker) as thread:
        cancelled, released, kept = (
            c.submit(step, log.arrive, name, **on(worker, priority=-i))
            for i, name in enumerate(["cancelled", "released", "kept"])
        )
        delivered(c, worker)
        cancelled.cancel()
        released.release()
        delivered(c, worker)
        thread.open()
        wait(kept)
    return log.arrivals()


def case_a_cancelled_key_that_waits_takes_another_function(c):
    worker, log = workers(c)[0], Gate()
    there = on(worker, key="step-redefined")
    burst(c, worker)
    with occupied(c, worker):
        old = c.submit(step, log.arrive, "old", **there)
        delivered(c, worker)
        old.cancel()
        del old
        delivered(c, worker)
        new = c.submit(step, log.arrive, "new", **there)
        delivered(c, worker)
    return new.result(), log.arrivals()


def case_a_cancelled_task_runs_on_and_keeps_its_thread(c):
    worker, gate, log = workers(c)[0], Gate(), Gate()
    running = c.map(gate.hold, range(2), **on(worker))
    until(lambda: len(gate.arrivals()) == 2)
    c.cancel(running)
    follower = c.submit(log.arrive, **on(worker))
    delivered(c, worker)
    early = log.arrivals()
    gate.open()
    wait(follower)
    with occupied(c, worker):
        return early, [holders(c, future) for future in running]


def resubmitted(c, key, ending, while_it_runs):
    """Gives the outcome of a key that was cancelled as it ran, and then given another function."""
    worker, gate = workers(c)[0], Gate()
    old = c.submit(lambda: gate.hold() or ending(), key=key, workers=[worker])
    until(gate.arrivals)
    old.cancel()
    del old
    delivered(c, worker)
    if not while_it_runs:
        gate.open()
        with occupied(c, worker):
            pass
    new = c.submit(str, "new", key=key, workers=[worker])
    delivered(c, worker)
    gate.open()
    return new.exception() or new.result(), gate.arrivals()


def case_a_key_cancelled_as_it_ran_takes_another_function_afterwards(c):
    return (
        resubmitted(c, "ended-well", lambda: "old", while_it_runs=False),
        resubmitted(c, "ended-badly", lambda: 1 / 0, while_it_runs=False),
    )


def case_a_cancelled_key_is_given_another_function_while_it_runs(c):
    return resubmitted(c, "resumed", lambda: "old", while_it_runs=True)


def case_a_cancelled_async_task_is_not_interrupted(c):
    async def patient(log):
        log.arrive("began")
        while "cancelled" not in log.arrivals():  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        log.arrive("ended")

    worker, log = workers(c)[0], Gate()
    future = c.submit(patient, log, **on(worker))
    until(log.arrivals)
    future.cancel()
    delivered(c, worker)
    log.arrive("cancelled")
    with occupied(c, worker):
        return log.arrivals()


def case_a_cancelled_task_may_still_secede(c):
    def aside(gate, after):
        gate.hold()
        secede()
        after.hold()

    worker, gate, after = workers(c)[0], Gate(), Gate()
    future = c.submit(aside, gate, after, **on(worker))
    until(gate.arrivals)
    future.cancel()
    delivered(c, worker)
    gate.open()
    with occupied(c, worker):
        until(after.arrivals)
        after.open()
    return c.submit(inc, 1, **on(worker)).result(), holders(c, future)


def case_a_cancelled_task_keeps_the_inputs_that_it_has(c):
    first, second, _ = workers(c)
    gate = Gate()
    source = c.submit(list, "ab", **on(first))
    reader = c.submit(lambda x: gate.arrive(gate.hold(x)[1]), source, **on(second))
    until(gate.arrivals)
    c.cancel([source, reader])
    delivered(c, second)
    gate.open()
    until(lambda: len(gate.arrivals()) == 2 and not holders(c, source))
    return gate.arrivals()


def case_inputs_are_fetched_while_all_threads_are_busy(c):
    first, second, _ = workers(c)
    source = c.submit(inc, 1, **on(first))
    with occupied(c, second):
        reader = c.submit(inc, source, **on(second))
        until(lambda: second in c.who_has([source])[source.key])
        there = ask_worker(
            c, second, lambda k, dask_worker: dask_worker.data[k], source.key
        )
    return there, reader.result()


def case_tasks_behind_long_ones_are_stolen_and_run_once(c):
    def where(log, name):
        log.arrive(name)
        return get_worker().address

    worker, log = workers(c)[0], Gate()
    burst(c, worker)
    with occupied(c, worker):
        loose = on(worker, allow_other_workers=True)
        futures = c.map(step, [where] * 8, [log] * 8, range(8), **loose)
        stolen, *_ = wait(futures, return_when="FIRST_COMPLETED").done
    wait(futures)
    return stolen.result() != worker, sorted(log.arrivals())
