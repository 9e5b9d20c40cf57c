"""Where and when tasks run, and tasks that are more than a function call."""

import dask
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
from tools import inc, raised, until, workers


def address(*_):
    return get_worker().address


def licences(*_):
    return get_worker().state.total_resources.get("licence")


def case_workers_by_address_name_and_host(c):
    target = workers(c)[1]
    name = c.run(lambda dask_worker: dask_worker.name)[target]
    ran = [c.submit(address, i, workers=[w]) for i, w in enumerate([target, name])]
    host = target.removeprefix("tls://").rpartition(":")[0]
    on_host = c.submit(inc, 1, workers=[host])
    return [where == target for where in c.gather(ran)], on_host.result()


def case_a_restriction_that_nobody_meets_waits_unless_loose(c):
    strict = c.submit(inc, 1, workers=["nobody"])
    greedy = c.submit(inc, 2, resources={"licence": 2})
    loose = c.submit(inc, 3, workers=["nobody"], allow_other_workers=True)
    return loose.result(), strict.status, greedy.status


def case_a_resource_is_held_by_one_task_at_a_time(c):
    gate = Gate()
    held = c.map(gate.hold, range(3), resources={"licence": 1})
    until(gate.arrivals)
    # A worker looks only at the first of its tasks that need resources.
    beside = c.submit(licences, resources={"licence": 0}, priority=1).result()
    running = len(gate.arrivals())
    gate.open()
    return beside, running, c.gather(held)


def case_annotations_place_tasks_and_reach_the_worker(c):
    def colour():
        worker = get_worker()
        return worker.state.tasks[worker.get_current_task()].annotations["colour"]

    target = workers(c)[0]
    with dask.annotate(workers=[target]):
        placed = dask.delayed(address)()
    with dask.annotate(resources={"licence": 1}):
        licensed = dask.delayed(licences)()
    with dask.annotate(workers=["nobody"], allow_other_workers=True):
        loose = dask.delayed(inc)(1)
    with dask.annotate(colour=lambda key: f"{key} is red"):
        coloured = dask.delayed(colour)(dask_key_name="rose")
    where, *rest = dask.compute(placed, licensed, loose, coloured, optimize_graph=False)
    return where == target, rest


def case_priority_orders_what_waits(c):
    gate, log, alone = Gate(), Gate(), {"resources": {"licence": 1}}
    blocker = c.submit(gate.hold, **alone)
    until(gate.arrivals)
    futures = [c.submit(log.arrive, p, priority=p, **alone) for p in (0, -5, 9, 2.5)]
    with dask.annotate(priority=5, **alone):
        futures.append(c.compute(dask.delayed(log.arrive)(5)))
    until(
        lambda: (
            5 in c.run(lambda dask_worker: len(dask_worker.state.constrained)).values()
        )
    )
    gate.open()
    wait([blocker, *futures])
    return log.arrivals()


def case_a_task_goes_to_its_large_input(c):
    data = [
        c.scatter(bytes([i]) * 4_000_000, workers=[w]) for i, w in enumerate(workers(c))
    ]
    return [c.submit(address, part).result() for part in data] == workers(c)


def case_a_task_asks_to_be_rescheduled(c):
    def shy(gate):
        if gate.arrive() == 1:
            raise Reschedule
        return gate.arrivals()

    return c.submit(shy, Gate()).result()


def fibonacci(n):
    if n < 2:
        return n
    with worker_client() as client:
        return sum(client.gather(client.map(fibonacci, [n - 1, n - 2])))


def case_tasks_launch_more_tasks_than_there_are_threads(c):
    return c.submit(fibonacci, 9).result()


def case_a_task_scatters_and_computes(c):
    def inner():
        with worker_client() as client:
            data = client.scatter([1, 2, 3])
            return dask.delayed(inc)(client.submit(sum, data).result()).compute()

    return c.submit(inner).result()


def case_seceded_tasks_leave_their_threads(c):
    def aside(i, gate):
        secede()
        gate.hold()
        result = get_client().submit(inc, i).result()
        rejoin()
        return result

    gate = Gate()
    futures = c.map(aside, range(14), gate=gate)
    until(lambda: len(gate.arrivals()) == 14)
    meanwhile = c.submit(inc, 100).result()
    gate.open()
    return meanwhile, c.gather(futures)


class Counter:
    count = 0

    def add(self, n):
        self.count += n
        return self.count

    async def divide(self, n):
        return self.count / n


def case_an_actor_keeps_its_state(c):
    counter = c.submit(Counter, actor=True).result()
    sums = [counter.add(n).result() for n in (1, 2)]
    return sums, counter.count, raised(counter.divide(0).result)


def case_tasks_on_each_worker_share_an_actor(c):
    counter = c.submit(Counter, actor=True)
    add = lambda actor, _: actor.add(1).result()  # noqa: E731
    counts = c.gather([c.submit(add, counter, w, workers=[w]) for w in workers(c)])
    return sorted(counts), counter.result().count
