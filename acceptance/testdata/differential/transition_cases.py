"""What a worker plugin's `transition` hook is told, and what it can read meanwhile."""

import contextlib
import threading
import traceback

import dask
from distributed import (
    Reschedule,
    WorkerPlugin,
    get_task_metadata,
    get_worker,
    secede,
    wait,
)
from distributed.core import clean_exception
from gates import Gate
from load import ask_worker, delivered, occupied, on
from tools import inc, until, workers


class Watcher(WorkerPlugin):
    """Keeps each key's transitions, with what `read(worker, key, finish)` gave at each."""

    name = "watcher"

    def __init__(self, read):
        self.read = read
        self.seen = {}

    def setup(self, worker):
        self.worker = worker

    def transition(self, key, start, finish, **_):
        try:
            found = self.read(self.worker, key, finish)
        except Exception as error:
            found = repr(error)
        self.seen.setdefault(key, []).append((start, finish, found))


@contextlib.contextmanager
def watching(c, read=lambda *_: None):
    c.register_plugin(Watcher(read))
    try:
        yield
    finally:
        c.unregister_worker_plugin("watcher")


def life(c, worker, future):
    """Releases a future, and gives all its transitions on one worker."""

    def seen(key, dask_worker):
        return list(dask_worker.plugins["watcher"].seen.get(key, []))

    future.release()
    delivered(c, worker)
    return ask_worker(c, worker, seen, future.key)


def lives(c, worker, *futures):
    wait(futures)
    return [life(c, worker, future) for future in futures]


def state(worker, key, _):
    task = worker.state.tasks.get(key)
    return task and task.state, key in worker.data


def case_a_success_and_an_error(c):
    async def coroutine():
        pass

    worker = workers(c)[0]
    with watching(c, state):
        return lives(
            c,
            worker,
            c.submit(inc, 1, key=("watched", 1), workers=[worker]),
            c.submit(divmod, 1, 0, **on(worker)),
            c.submit(coroutine, **on(worker)),
        )


def case_a_fetched_input_and_its_dependent(c):
    first, second, _ = workers(c)
    with watching(c, state):
        source = c.submit(inc, 1, **on(first))
        return lives(c, second, c.submit(inc, source, **on(second)), source)


def case_scattered_data(c):
    worker = workers(c)[0]
    with watching(c, state):
        return life(c, worker, c.scatter("watched", workers=[worker]))


def case_a_task_with_a_resource(c):
    with watching(c, state):
        future = c.submit(lambda: get_worker().address, resources={"licence": 1})
        return life(c, future.result(), future)


def case_a_task_cancelled_as_it_waits(c):
    worker = workers(c)[0]
    with watching(c, state), occupied(c, worker):
        future = c.submit(inc, 1, **on(worker))
        delivered(c, worker)
        return life(c, worker, future)


def case_a_task_cancelled_as_it_runs(c):
    worker, gate = workers(c)[0], Gate()
    with watching(c):
        future = c.submit(gate.hold, **on(worker))
        until(gate.arrivals)
        before = life(c, worker, future)
        gate.open()
        with occupied(c, worker):
            return before, life(c, worker, future)[len(before) :]


def case_a_task_that_secedes_and_one_that_is_rescheduled(c):
    def shy(log):
        if log.arrive() == 1:
            raise Reschedule

    worker = workers(c)[0]
    with watching(c):
        futures = c.submit(secede, **on(worker)), c.submit(shy, Gate(), **on(worker))
        return lives(c, worker, *futures)


def case_a_plugin_that_comes_late_sees_the_rest(c):
    worker, gate = workers(c)[0], Gate()
    stored = c.submit(inc, 1, **on(worker))
    wait(stored)
    running = c.submit(gate.hold, **on(worker))
    until(gate.arrivals)
    with watching(c, state):
        gate.open()
        return lives(c, worker, stored, running)


def case_the_hook_reads_the_error(c):
    def fail():
        raise LookupError("for the hook")

    def error(worker, key, finish):
        if finish == "error":
            task = worker.state.tasks[key]
            kept = task.exception.data, task.traceback.data
            _, exception, frames = clean_exception(*kept)
            return (
                [type(part).__name__ for part in kept],
                repr(exception),
                [frame.name for frame in traceback.extract_tb(frames)],
                task.exception_text,
                "in fail" in task.traceback_text,
            )

    worker = workers(c)[0]
    with watching(c, error):
        return lives(c, worker, c.submit(fail, **on(worker)))


def case_the_hook_reads_the_task_and_its_result(c):
    def describe(worker, key, finish):
        task = worker.state.tasks.get(key)
        if finish == "executing":
            inputs = [dependency.key for dependency in task.dependencies]
            colour = task.annotations["colour"]
            return task.key, task.prefix, colour, int(task.priority[0]), inputs
        if finish == "memory":
            actions = [span["action"] for span in task.startstops]
            return worker.data[key], task.nbytes, task.type, actions

    worker = workers(c)[0]
    source = c.submit(inc, 1, key="described-input", workers=[worker])
    wait(source)
    with watching(c, describe), dask.annotate(colour="red"):
        future = c.submit(inc, source, key="described-1", workers=[worker], priority=3)
        return lives(c, worker, future)


def case_the_hook_runs_on_the_loop_and_before_the_task(c):
    def on_loop(worker, *_):
        return threading.get_ident() == worker.thread_id

    def last_seen(_):
        worker = get_worker()
        return worker.plugins["watcher"].seen[worker.get_current_task()][-1]

    with watching(c, on_loop):
        return set(c.gather(c.map(last_seen, range(40), **on(workers(c)[0]))))


def case_metadata_from_the_hook_and_the_task_reaches_the_client(c):
    def mark(worker, key, finish):
        if finish in ("executing", "memory"):
            worker.state.tasks[key].metadata[finish] = True

    def note():
        worker = get_worker()
        worker.state.tasks[worker.get_current_task()].metadata["note"] = [1, "a"]

    with get_task_metadata() as collected:
        wait(c.submit(note, key="noted-alone"))
        with watching(c, mark):
            wait(c.submit(note, key="noted-and-marked"))
    return {
        key: sorted(found.items()) for key, found in sorted(collected.metadata.items())
    }


def case_a_hook_that_fails_harms_no_task(c):
    class Failing(WorkerPlugin):
        def transition(self, *_, **__):
            raise RuntimeError("a bad hook")

    c.register_plugin(Failing(), name="failing")
    try:
        return c.submit(sum, c.map(inc, range(5), pure=False)).result()
    finally:
        c.unregister_worker_plugin("failing")
