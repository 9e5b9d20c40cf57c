"""What a task finds around it, and what it must not find of other tasks."""

import contextvars
import decimal
import functools
from concurrent.futures import ThreadPoolExecutor

import dask
import distributed
import numpy as np
from distributed import Client, get_client, get_worker
from distributed.worker import thread_state
from load import ask_worker, burst, on
from tools import pool_name, raised, workers

VISITOR = contextvars.ContextVar("visitor", default="nobody")


def own_key():
    return thread_state.key, get_worker().get_current_task()


def case_each_task_knows_its_key(c):
    keys = ["own", ("own", 1, 2.5), *(f"own-{i}" for i in range(40))]
    futures = c.map(lambda _: own_key(), keys, key=keys, workers=workers(c)[:1])
    found = c.gather(futures)
    return found[:2], found == [(key, key) for key in keys]


def surroundings():
    worker, state = get_worker(), thread_state.execution_state
    return (
        sorted(state),
        state["worker"] is worker,
        state["scheduler"] == worker.scheduler.address,
        type(thread_state.start_time),
        pool_name(),
        isinstance(worker, distributed.Worker),
    )


def case_thread_state(c):
    return c.submit(surroundings).result()


def case_a_thread_of_the_tasks_own_has_no_worker_unless_given_the_context(c):
    def look():
        with ThreadPoolExecutor(1) as pool:
            bare = pool.submit(get_worker)
            given = pool.submit(contextvars.copy_context().run, get_worker)
        return raised(bare.result), given.result() is get_worker()

    return c.submit(look).result()


def leave_traces(_):
    found = VISITOR.get(), decimal.getcontext().prec
    VISITOR.set("somebody")
    decimal.setcontext(decimal.Context(prec=3))
    return found


async def leave_traces_async(_):
    return leave_traces(_)


def case_context_variables_do_not_leak(c):
    there = on(workers(c)[0])
    return [
        set(c.gather(c.map(task, range(40), **there)))
        for task in (leave_traces, leave_traces_async)
    ]


def case_get_client_is_one_client_of_this_cluster(c):
    def look():
        client = get_client()
        return (
            client is get_client(),
            client is Client.current(),
            client is get_worker().client,
            client.scheduler.address == get_worker().scheduler.address,
            client.asynchronous,
        )

    return c.submit(look).result()


def case_annotations_belong_to_their_own_task(c):
    def look(_):
        worker = get_worker()
        task = worker.state.tasks[worker.get_current_task()]
        return sorted(task.annotations.items()), task.resource_restrictions or {}

    futures = []
    for annotations in ({"tag": {"a": [1, 2]}}, {}, {"retries": 2, "priority": 4}):
        with dask.annotate(**annotations):
            futures.append(c.submit(look, len(futures)))
    futures.append(c.submit(look, "licensed", resources={"licence": 0.5}))
    return c.gather(futures)


def case_a_task_runs_inside_its_span(c):
    def look():
        return dask.get_annotations().get("span", {}).get("name")

    with distributed.span("around"):
        inside = dask.delayed(look)().compute()
    # Under the same name it would join the group, and so the span, of the first.
    return inside, dask.delayed(look)(dask_key_name="outside").compute()


def case_tasks_do_not_share_the_state_of_a_closure(c):
    seen = []

    def remember(x, also=[]):  # noqa: B006
        seen.append(x)
        also.append(x)
        return len(seen), len(also)

    class Tally:
        count = 0

        def __call__(self, _):
            self.count += 1
            return self.count

    def append(items, x):
        items.append(x)
        return len(items)

    worker = workers(c)[0]
    burst(c, worker)
    return [
        set(c.gather(c.map(task, range(20), **on(worker))))
        for task in (remember, Tally(), functools.partial(append, []))
    ]


def case_tasks_do_not_share_a_literal_argument(c):
    def grow(_, items):
        items += b"x"
        return len(items)

    there = on(workers(c)[0])
    return set(c.gather(c.map(grow, range(20), items=bytearray(3), **there)))


def case_arrays_in_a_graph_are_writable_and_each_tasks_own(c):
    def bump(array):
        array += 1
        return int(array.max()), array.flags.f_contiguous

    arrays = [np.zeros(3), np.zeros(200_000), np.zeros((300, 300), order="F")]
    return c.gather(c.map(bump, arrays * 3, **on(workers(c)[0])))


def case_a_local_input_is_the_stored_object_itself(c):
    def is_stored(x):
        return x is get_worker().data["stored"]

    there = on(workers(c)[0])
    return c.submit(
        is_stored, c.submit(list, "ab", key="stored", **there), **there
    ).result()


def case_a_preload_ran_before_the_worker_joined(c):
    worker = workers(c)[0]
    return (
        ask_worker(c, worker, lambda dask_worker: dask_worker.status_at_preload),
        c.submit(lambda: get_worker().status_at_preload).result(),
        list(c.sync(c.scheduler.broadcast, msg={"op": "double", "x": 4}).values()),
    )
