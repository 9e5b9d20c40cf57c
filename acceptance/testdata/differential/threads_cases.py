"""How many tasks a worker runs at once: threads, coroutines, secession and resources."""

import asyncio
import threading
import time

from distributed import (
    Reschedule,
    get_client,
    get_worker,
    rejoin,
    secede,
    wait,
    worker_client,
)
from gates import Gate
from load import ask_worker, burst, delivered, occupied, on, step
from tools import inc, raised, until, workers


def most_at_once(log):
    running = most = 0
    for event in log.arrivals():
        running += 1 if event == "in" else -1
        most = max(most, running)
    return most


def visit(log):
    log.arrive("in")
    time.sleep(0.001)
    log.arrive("out")


async def visit_async(log):
    log.arrive("in")
    await asyncio.sleep(0.001)
    log.arrive("out")


def meet(gate, party):
    gate.arrive()
    until(lambda: len(gate.arrivals()) >= party)
    return threading.get_ident()


def case_tasks_that_wait_for_each_other_get_a_thread_each(c):
    worker, threads = workers(c)[0], []
    for _ in range(2):
        gate = Gate()
        pair = c.map(step, [meet] * 2, [gate] * 2, [2, 2], **on(worker))
        threads.append(len(set(c.gather(pair))))
        burst(c, worker)
    return threads


def case_tiny_tasks_pass_a_long_one(c):
    worker, gate = workers(c)[0], Gate()
    burst(c, worker)
    actions = [None] * 5 + [gate.hold] + [None] * 50
    futures = c.map(step, actions, **on(worker))
    held = futures.pop(5)
    wait(futures)
    status = held.status
    gate.open()
    return status, held.result()


def case_no_more_run_than_there_are_threads(c):
    worker, log = workers(c)[0], Gate()
    burst(c, worker)
    futures = c.map(step, [visit] * 30, [log] * 30, **on(worker))
    futures += c.map(visit_async, [log] * 30, **on(worker))
    wait(futures)
    return len(log.arrivals()), most_at_once(log) <= 2


def case_an_async_task_runs_on_the_workers_loop(c):
    async def look(x):
        await asyncio.sleep(0)
        worker = get_worker()
        return x, asyncio.get_running_loop() is worker.loop.asyncio_loop

    return c.submit(look, c.submit(inc, 1)).result()


def case_async_tasks_interleave(c):
    async def greet():
        both = get_worker().__dict__.setdefault("greeted", asyncio.Queue())
        await both.put("hello")
        await both.join()
        return "greeted"

    async def answer():
        both = get_worker().__dict__.setdefault("greeted", asyncio.Queue())
        heard = await both.get()
        both.task_done()
        return heard

    worker = workers(c)[0]
    return c.gather([c.submit(f, **on(worker)) for f in (answer, greet)])


def case_an_async_task_waits_for_a_free_thread(c):
    worker, log = workers(c)[0], Gate()
    with occupied(c, worker):
        future = c.submit(visit_async, log, **on(worker))
        delivered(c, worker)
        early = log.arrivals()
    return early, future.result(), log.arrivals()


def case_an_async_task_awaits_another_task(c):
    async def outer(elsewhere):
        return await get_client().submit(inc, 1, **on(elsewhere))

    first, second, _ = workers(c)
    return c.submit(outer, second, **on(first)).result()


def descend(depth):
    if depth == 0:
        return 0
    with worker_client() as client:
        return (
            client.submit(descend, depth - 1, **on(get_worker().address)).result() + 1
        )


def case_tasks_nest_deeply_on_one_worker(c):
    return c.submit(descend, 12, **on(workers(c)[0])).result()


def case_secession_frees_the_tasks_queued_behind(c):
    def aside(log):
        secede()
        return until(lambda: len(log.arrivals()) == 10)

    worker, log = workers(c)[0], Gate()
    burst(c, worker)
    with occupied(c, worker) as thread:
        first = c.submit(step, aside, log, **on(worker, priority=1))
        behind = c.map(step, [log.arrive] * 10, **on(worker))
        delivered(c, worker)
        thread.open()
        return first.result(), sorted(c.gather(behind))


def case_threads_are_as_many_after_secession(c):
    def aside(returns, fails):
        secede()
        if returns:
            rejoin()
        return 1 / (not fails)

    worker, log = workers(c)[0], Gate()
    futures = c.map(aside, [0, 0, 1, 1], [0, 1, 0, 1], **on(worker))
    wait(futures)
    with occupied(c, worker):
        extra = c.submit(log.arrive, **on(worker))
        delivered(c, worker)
        early = log.arrivals()
    return [future.status for future in futures], early, extra.result()


def case_a_worker_client_may_keep_its_thread(c):
    def outer(elsewhere):
        with worker_client(separate_thread=False) as client:
            inner = client.submit(inc, 1, **on(elsewhere)).result()
            worker = get_worker()
            return inner, worker.state.tasks[worker.get_current_task()].state

    first, second, _ = workers(c)
    return c.submit(outer, second, **on(first)).result()


def case_rescheduling_uses_no_retry_and_keeps_inputs(c):
    def shy(log, x, secedes):
        if secedes:
            secede()
        if log.arrive() < 3:
            raise Reschedule
        return x

    async def shy_async(log, x):
        return shy(log, x, False)

    x, logs = c.submit(inc, 1), [Gate() for _ in range(3)]
    futures = [
        c.submit(shy, logs[0], x, False, resources={"licence": 1}),
        c.submit(shy, logs[1], x, True),
        c.submit(shy_async, logs[2], x),
    ]
    return c.gather(futures), [len(log.arrivals()) for log in logs]


def case_fractions_of_a_resource_add_up(c):
    gate, log = Gate(), Gate()
    halves = c.map(meet, [gate] * 2, party=2, resources={"licence": 0.5}, pure=False)
    threads = len(set(c.gather(halves)))
    wait(c.map(visit, [log] * 20, resources={"licence": 0.75}, pure=False))
    return threads, most_at_once(log)


def licensed(c):
    has = c.run(lambda dask_worker: "licence" in dask_worker.state.total_resources)
    return max(has, key=has.get)


def licences_left(dask_worker):
    return float(dask_worker.state.available_resources["licence"])


def case_a_resource_comes_back_however_its_task_ends(c):
    worker, gate, whole = licensed(c), Gate(), {"resources": {"licence": 1}}
    error = raised(c.submit(divmod, 1, 0, **whole).result)
    cancelled = c.submit(gate.hold, **whole)
    until(gate.arrivals)
    cancelled.cancel()
    follower = c.submit(gate.arrive, "follower", **whole)
    delivered(c, worker)
    meanwhile = ask_worker(c, worker, licences_left), gate.arrivals()
    gate.open()
    return error, meanwhile, follower.result(), ask_worker(c, worker, licences_left)


def case_a_seceded_task_keeps_its_resource(c):
    def aside(gate):
        secede()
        gate.hold()

    worker, gate, whole = licensed(c), Gate(), {"resources": {"licence": 1}}
    holder = c.submit(aside, gate, **whole)
    until(gate.arrivals)
    follower = c.submit(gate.arrive, "follower", **whole)
    free = c.submit(inc, 1, **on(worker)).result()
    delivered(c, worker)
    meanwhile = gate.arrivals()
    gate.open()
    return free, meanwhile, c.gather([holder, follower])


def case_a_changed_resource_is_the_new_limit(c):
    async def set_seats(seats, dask_worker):
        await dask_worker.set_resources(seat=seats)

    worker, gate, log = workers(c)[0], Gate(), Gate()
    seated = on(worker, resources={"seat": 1})
    ask_worker(c, worker, set_seats, 2)
    threads = len(set(c.gather(c.map(meet, [gate] * 2, party=2, **seated))))
    ask_worker(c, worker, set_seats, 1)
    wait(c.map(visit, [log] * 20, **seated))
    return threads, most_at_once(log)


def case_tasks_are_unpickled_one_at_a_time(c):
    class SlowImport:
        def __getstate__(self):
            return True

        def __setstate__(self, _):
            inside = vars(threading).setdefault("unpickling", [])
            inside.append(None)
            time.sleep(0.02)
            self.company = len(inside)
            inside.pop()

    imports = [SlowImport() for _ in range(6)]
    return c.gather(c.map(lambda slow: slow.company, imports, **on(workers(c)[0])))
