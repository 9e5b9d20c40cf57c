"""Objects that stay on one worker and take calls."""

import asyncio

from distributed import Actor, get_worker, wait
from load import ask_worker, occupied, on
from tools import pool_name, raised, until, workers


class Ledger:
    # A proxy offers only what the class has.
    entries = ()

    def __init__(self, *entries):
        self.entries = list(entries)

    def add(self, entry):
        self.entries.append(entry)
        return len(self.entries)

    def fail(self):
        raise KeyError("no such entry")

    def place(self):
        return get_worker().address, pool_name()

    async def place_async(self):
        await asyncio.sleep(0)
        return self.place()


def case_an_actor_answers_while_all_threads_are_busy(c):
    worker = workers(c)[0]
    ledger = c.submit(Ledger, actor=True, **on(worker)).result()
    with occupied(c, worker):
        places = ledger.place().result(), ledger.place_async().result()
    return [(address == worker, thread) for address, thread in places]


def case_an_actor_is_built_from_inputs_and_outlives_its_errors(c):
    first, second, _ = workers(c)
    entry = c.submit(str, "fetched", **on(first))
    future = c.submit(Ledger, entry, actor=True, **on(second))
    ledger = future.result()
    return (
        raised(ledger.fail().result),
        raised(lambda: ledger.missing, False),
        ledger.add("later").result(),
        ledger.entries,
        future.type,
    )


def case_an_actor_that_cannot_be_built(c):
    class Refusing:
        def __init__(self):
            raise OSError("not today")

    return raised(c.submit(Refusing, actor=True).result)


def case_a_task_is_given_a_proxy_even_beside_the_actor(c):
    def use(ledger):
        return isinstance(ledger, Actor), ledger.add("entry").result(), ledger.entries

    ledger = c.submit(Ledger, actor=True, **on(workers(c)[0]))
    return [c.submit(use, ledger, **on(worker)).result() for worker in workers(c)]


def case_a_released_actor_leaves_its_worker(c):
    def kept(dask_worker):
        return "ledger" in dask_worker.state.actors, "ledger" in dask_worker.data

    worker = workers(c)[0]
    future = c.submit(Ledger, actor=True, key="ledger", workers=[worker])
    wait(future)
    before = ask_worker(c, worker, kept)
    future.release()
    return before, until(lambda: not any(ask_worker(c, worker, kept)))
