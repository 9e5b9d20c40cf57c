"""Tasks that run somewhere other than the worker's own threads."""

import contextlib
from concurrent.futures import Executor, ThreadPoolExecutor

import dask
from distributed import WorkerPlugin, get_worker
from load import burst, on
from tools import pool_name, raised, workers


class Foreign(Executor):
    """Dask takes any class with another name than its own for a pool of processes."""

    def __init__(self):
        self._pool = ThreadPoolExecutor(1, "foreign")

    def submit(self, function, /, *args, **kwargs):
        return self._pool.submit(function, *args, **kwargs)

    def shutdown(self, *args, **kwargs):
        self._pool.shutdown(*args, **kwargs)


class Installer(WorkerPlugin):
    def __init__(self, slot, make):
        self.slot, self.make = slot, make

    def setup(self, worker):
        self.displaced = worker.executors.get(self.slot)
        worker.executors[self.slot] = self.make()

    def teardown(self, worker):
        worker.executors.pop(self.slot).shutdown(wait=False)
        if self.displaced:
            worker.executors[self.slot] = self.displaced


@contextlib.contextmanager
def installed(c, slot, make):
    c.register_plugin(Installer(slot, make), name="installer")
    try:
        yield
    finally:
        c.unregister_worker_plugin("installer")


def submit_to(c, executor, function, *args):
    with dask.annotate(executor=executor):
        return c.submit(function, *args, pure=False)


def case_the_executors_that_a_worker_comes_with(c):
    futures = [
        submit_to(c, name, pool_name) for name in ("default", "offload", "actor")
    ]
    return c.gather(futures), raised(submit_to(c, "absent", pool_name).result)


def case_a_plugin_adds_a_pool_of_threads(c):
    def look():
        return pool_name(), get_worker().get_current_task().partition("-")[0]

    with installed(c, "extra", lambda: ThreadPoolExecutor(1, "extra")):
        return (
            submit_to(c, "extra", look).result(),
            c.submit(look, pure=False).result(),
            raised(submit_to(c, "extra", divmod, 1, 0).result),
        )


def case_a_plugin_adds_an_executor_of_another_kind(c):
    with installed(c, "foreign", Foreign):
        return (
            submit_to(c, "foreign", pool_name, c.submit(abs, -1)).result(),
            raised(submit_to(c, "foreign", get_worker).result),
        )


def case_a_plugin_replaces_the_default_executor(c):
    def pools():
        return set(c.gather(c.map(pool_name, range(20), **on(worker))))

    worker = workers(c)[0]
    burst(c, worker)
    with installed(c, "default", lambda: ThreadPoolExecutor(2, "replacement")):
        replaced = pools()
    return replaced, pools()


def case_a_task_hands_work_to_the_workers_executor(c):
    async def offload():
        worker = get_worker()
        return await worker.loop.run_in_executor(worker.executor, pool_name)

    return c.submit(offload).result()
