"""Workers that die or are restarted. Each start of one takes a while, so a case shows several things."""

import os

from distributed import KilledWorker, WorkerPlugin, wait
from gates import Gate, die, kill
from placement_cases import Counter
from tools import inc, raised, until, workers


def case_what_a_dead_worker_had(c):
    victim, gate, runs = workers(c)[0], Gate(), Gate()
    there = {"workers": [victim], "allow_other_workers": True}
    computed = c.submit(runs.arrive, **there)
    scattered = c.scatter("only copy", workers=[victim])
    copied = c.scatter("one of three", broadcast=True)
    derived = c.submit(len, scattered, **there)
    actor = c.submit(Counter, actor=True, **there)
    wait([computed, derived, actor])
    running = c.submit(gate.hold, "ran again", **there)
    waiting = c.submit(max, running, scattered)
    until(gate.arrivals)

    kill(c, victim)
    gate.open()
    lost = [scattered, derived, waiting]
    until(lambda: all(f.status in ("cancelled", "error") for f in [*lost, actor]))
    survivors = c.gather([computed, running, copied])
    # The class of a lost actor's error differs between Dask's releases.
    return survivors, [raised(f.result, False) for f in lost], actor.status


def case_a_task_that_kills_its_workers(c):
    def fatal(gate):
        gate.arrive()
        die()

    gate = Gate()
    killer = c.submit(fatal, gate, key="killer")
    error = c.submit(inc, killer).exception()
    assert isinstance(error, KilledWorker)
    text = str(error).replace(error.last_worker.address, "ADDRESS")
    return error.task, error.allowed_failures, len(gate.arrivals()), text


def case_restart_workers_spares_the_others(c):
    before, chosen = c.run(os.getpid), workers(c)[0]
    result = c.submit(inc, 1, workers=[chosen], allow_other_workers=True)
    wait(result)
    outcome = c.restart_workers([chosen])
    kept = set(before.values()) & set(c.run(os.getpid).values())
    return outcome == {chosen: "OK"}, len(kept), before[chosen] in kept, result.result()


class Marker(WorkerPlugin):
    def setup(self, worker):
        worker.marked = True


def case_restart_forgets_tasks_and_keeps_plugins(c):
    before = c.run(os.getpid)
    c.register_plugin(Marker(), name="marker")
    old = c.submit(inc, 1, key="reused")
    wait(old)
    c.restart()
    kept = set(before.values()) & set(c.run(os.getpid).values())
    marked = list(c.run(lambda dask_worker: dask_worker.marked).values())
    c.unregister_worker_plugin("marker")
    return (
        kept,
        marked,
        raised(old.result, False),
        c.submit(inc, 2, key="reused").result(),
    )
