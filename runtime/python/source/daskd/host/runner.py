"""Runs what Go has handed over, on as many of the worker's threads as are free."""

from __future__ import annotations

import asyncio
import contextvars
import gc
import pickle
import threading
from collections import deque
from collections.abc import Mapping
from time import sleep
from typing import TYPE_CHECKING, Any

from dask.typing import Key
from distributed import Actor, Reschedule, Status, protocol, threadpoolexecutor
from distributed.metrics import time
from distributed.sizeof import safe_sizeof
from distributed.utils import thread_state
from distributed.worker import _worker_cvar
from distributed.worker_state_machine import ExecuteFailureEvent, ExecuteSuccessEvent

from daskd.channel import Frame
from daskd.host import calling
from daskd.host.driver import Driver, crash
from daskd.host.outcomes import FAILURE, describe_type, explain, log_failure

if TYPE_CHECKING:
    from daskd.host.worker import Worker

#: Its number, key, pickle and inputs; whether it makes an actor; the frames of its buffers and annotations.
Run = tuple[int, Key, bytes, tuple[Key, ...], bool, list[Frame], list[Frame]]

# While tasks follow one another, their news goes out this often, in seconds.
_NEWS_INTERVAL = 0.004
# After a task that took this long, those behind it go back to Go.
_LONG = 0.03
# The collector counts objects, and the host makes too few to set it off as a stock worker does.
# So it runs after each task that took this long, which may have left large arrays in cycles.
_WORTH_COLLECTING = 0.002
# Dask shows a slower read or write in the task stream.
_SLOW_DISK = 0.005
_CLOSED = (Status.closing, Status.closed, Status.failed)

# Tasks are unpickled one at a time, as in Dask: two threads that import parts of one package can
# both fail. Waiters poll, or else threads would hand the lock and the GIL over for each task.
_loading = threading.Lock()
_LOADING_PAUSE = 0.0005


def _load(run: Run) -> tuple[Any, Any]:
    """Return its task and annotations. It releases `_loading`, which its caller holds."""
    _, _, pickled, _, _, buffers, annotated = run
    try:
        annotations = protocol.loads(annotated) if annotated else ()
        task = pickle.loads(pickled, buffers=buffers)
    finally:
        _loading.release()
    buffers.clear()
    return task, annotations


class Runner:
    """A run holds one of nthreads places until it ends or secedes, on whatever thread it is."""

    def __init__(self, worker: Worker, driver: Driver) -> None:
        self.queue: deque[Run] = deque()
        self.running: dict[Key, Run] = {}
        self.seceded: set[Key] = set()
        self.accepting = False
        self._worker, self._driver = worker, driver
        # Dask's pool, so that secede and rejoin work.
        self._pool = worker.executor
        self._taken = 0
        self.lock = threading.RLock()
        self._told_at = 0.0
        self._context = contextvars.copy_context()
        self._context.run(_worker_cvar.set, worker)

    def wake(self, freed: int = 0) -> None:
        with self.lock:
            self._taken -= freed
            places = self._worker.state.nthreads - self._taken
            count = min(len(self.queue), places) if self.accepting else 0
            self._taken += count
        for _ in range(count):
            self._pool.submit(self._drain)

    def give_back(self) -> None:
        while self.queue:
            try:
                self._driver.post(("returned", self.queue.pop()[0]))
            except IndexError:
                break

    def secede(self, key: Key) -> None:
        with self.lock:
            if key not in self.running or key in self.seceded:
                return
            self.seceded.add(key)
            self._driver.post(("seceded", self.running[key][0]))
        tasks = self._worker.state.tasks
        if (view := tasks.views.get(key)) and view.known_state == "executing":
            tasks.notify(view, "long-running")
        self._driver.flush()
        self.wake(freed=1)

    def _drain(self) -> None:
        queue, pool_state = self.queue, threadpoolexecutor.thread_state
        others = self._pool._work_queue.queue
        has_place = True
        thread_state.execution_state = self._worker.execution_state
        try:
            while self.accepting:
                try:
                    run = queue.popleft()
                except IndexError:
                    break
                has_place = self._context.copy().run(self._run, run)
                del run
                # A thread that waits to rejoin gets its turn only in the pool's own loop.
                if not has_place or others or not pool_state.proceed:
                    break
        except SystemExit as error:
            crash(error.code if isinstance(error.code, int) else 1)
        except BaseException:
            crash()
        for name in ("execution_state", "key", "start_time"):
            vars(thread_state).pop(name, None)
        self._driver.flush()
        self.wake(freed=int(has_place))

    def _run(self, run: Run) -> bool:
        """Return whether this thread still has a place."""
        key, needs = run[1], run[3]
        worker, thread = self._worker, threading.get_ident()
        self.running[key] = run
        spans: list[dict[str, Any]] = []
        began = time()
        while not _loading.acquire(blocking=False):
            sleep(_LOADING_PAUSE)
        try:
            task, annotations = _load(run)
        except Exception:
            # Some imports work only on the main thread, where Dask unpickles.
            task = None
        try:
            if (
                task is None
                or worker.watchers
                or calling.is_coroutine(task)
                or "executor" in annotations
                or "span" in annotations
                or worker.executors["default"] is not self._pool
            ):
                worker.loop.add_callback(worker.spawn, self._run_as_dask(run, task))
                return False
            inputs = self._read(needs, spans) if needs else {}
        except Exception as error:
            return self._fail(run, error, None, 0, 0)

        with worker.active_threads_lock:
            worker.active_threads[thread] = key
        worker.active_keys.add(key)
        thread_state.key = key
        start = thread_state.start_time = time()
        try:
            try:
                result = calling.quicken(task)(inputs)
            finally:
                stop = time()
                worker.active_keys.discard(key)
                with worker.active_threads_lock:
                    del worker.active_threads[thread]
        except (SystemExit, KeyboardInterrupt):
            raise
        except BaseException as error:
            return self._fail(run, error, task, start, stop)

        delay = worker.scheduler_delay
        nbytes = safe_sizeof(result)
        has_place = self._keep(
            run, result, nbytes, start + delay, stop + delay, thread, spans
        )
        if stop - began > _WORTH_COLLECTING and gc.isenabled():
            gc.collect(1)
        if stop - began > _LONG:
            self.give_back()
        # With fewer runs than that, Go would not know to ask for news that a long task holds up.
        if (
            abs(stop - self._told_at) > _NEWS_INTERVAL
            or len(self.queue) < worker.state.nthreads
        ):
            self._told_at = stop
            self._driver.flush()
        return has_place

    def _read(self, keys: tuple[Key, ...], spans: list[Any]) -> dict[Key, Any]:
        worker, start = self._worker, time()
        data, actors = worker.state.data, worker.state.actors
        inputs = {
            key: Actor(type(actors[key]), worker.address, key, worker)
            if actors and key in actors
            else data[key]
            for key in keys
        }
        if (stop := time()) - start > _SLOW_DISK:
            spans.append({"action": "disk-read", "start": start, "stop": stop})
        return inputs

    async def _run_as_dask(self, run: Run, task: Any) -> None:
        """Dask's own `execute` is slower, and knows coroutines, executors and spans."""
        worker, key = self._worker, run[1]
        if task is None:
            while not _loading.acquire(blocking=False):  # noqa: ASYNC110
                await asyncio.sleep(_LOADING_PAUSE)
            try:
                task, _ = _load(run)
            except Exception as error:
                self.wake(freed=int(self._fail(run, error, None, 0, 0)))
                return
        view = worker.state.tasks[key]
        view.run_spec, view.startstops = task, []
        event = await worker.execute(key, stimulus_id="daskd")
        thread = worker.threads.pop(key, None)
        spans = list(view.startstops)
        if start := getattr(event, "start", None):
            stop = event.stop  # type: ignore[attr-defined]
            view.startstops.append({"action": "compute", "start": start, "stop": stop})
        if isinstance(event, ExecuteSuccessEvent):
            times = event.start, event.stop, thread, spans
            has_place = self._keep(run, event.value, event.nbytes, *times)
        elif isinstance(event, ExecuteFailureEvent):
            failure = {name: getattr(event, name) for name in FAILURE}
            has_place = self._err(
                run, failure, event.start or 0, event.stop or 0, thread
            )
        else:
            has_place = self._end(run, "rescheduled", {}, ("rescheduled", run[0]))
        self._driver.flush()
        self.wake(freed=int(has_place))

    def _keep(
        self,
        run: Run,
        result: Any,
        nbytes: int,
        start: float,
        stop: float,
        thread: int | None,
        spans: list[dict[str, Any]],
    ) -> bool:
        key, state = run[1], self._worker.state
        began = time()
        try:
            if run[4]:
                state.actors[key] = result
            elif key not in state.given:
                state.data.put(key, result, nbytes)
        except Exception as error:
            return self._err(run, explain(error), start, stop, thread)
        if (ended := time()) - began > _SLOW_DISK:
            spans.append({"action": "disk-write", "start": began, "stop": ended})
        kind = describe_type(type(result))
        return self._end(
            run,
            "memory",
            {},
            ("finished", run[0], start, stop, thread, spans, nbytes, *kind),
        )

    def _fail(
        self, run: Run, error: BaseException, task: Any, start: float, stop: float
    ) -> bool:
        if isinstance(error, Reschedule):
            has_place = self._end(run, "rescheduled", {}, ("rescheduled", run[0]))
        else:
            failure = explain(error)
            if self._worker.state.tasks[run[1]].state != "cancelled":
                log_failure(run[1], task, failure)
            delay = start and self._worker.scheduler_delay
            thread = threading.get_ident()
            has_place = self._err(run, failure, start + delay, stop + delay, thread)
        self._driver.flush()
        return has_place

    def _err(
        self,
        run: Run,
        failure: Mapping[str, Any],
        start: float,
        stop: float,
        thread: int | None,
    ) -> bool:
        news = "failed", run[0], start, stop, thread, (), failure
        return self._end(run, "error", failure, news)

    def _end(
        self, run: Run, outcome: str, facts: Mapping[str, Any], news: tuple[Any, ...]
    ) -> bool:
        key, worker = run[1], self._worker
        if worker.watchers:
            worker.state.tasks.conclude(key, outcome, facts)
        if metadata := worker.state.tasks.metadata:
            if outcome == "memory":
                news = (*news, metadata.get(key))
            else:
                metadata.pop(key, None)
        with self.lock:
            if not worker.watchers and (
                view := worker.state.tasks.views.pop(key, None)
            ):
                view.known_state = outcome
            del self.running[key]
            had_place = key not in self.seceded
            self.seceded.discard(key)
            # Closing takes clients and plugins away under tasks, which must then run elsewhere.
            if worker.status not in _CLOSED:
                self._driver.post(news)
        return had_place
