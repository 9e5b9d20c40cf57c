"""Exceptions of every kind, and the frames that come with them."""

import asyncio
import concurrent.futures
import dataclasses
import os
import threading
import traceback
from pathlib import Path

import dask
from distributed import wait
from load import burst, on, step
from tools import inc, workers


def throw(make, *args):
    raise make(*args)


async def throw_async(make, *args):
    raise make(*args)


def frames(future):
    return [
        (Path(frame.filename).name, frame.name, frame.line)
        for frame in traceback.extract_tb(future.traceback())
    ]


def case_tracebacks_have_the_same_frames(c):
    def outer():
        return throw(ValueError, "deep")

    nested = {"nested": (inc, (throw, ValueError, "inner"))}
    futures = [
        c.submit(outer),
        c.submit(divmod, 1, 0),
        c.submit(inc, 1, 2),
        c.submit(throw_async, ValueError, "async"),
        c.submit(inc, c.submit(outer)),
        c.get(nested, "nested", sync=False),
        c.compute(dask.delayed(inc)(dask.delayed(outer)())),
    ]
    return [frames(future) for future in futures]


def case_a_deep_traceback(c):
    def descend(depth):
        return descend(depth - 1) if depth else 1 / 0

    return [name for _, name, _ in frames(c.submit(descend, 60))]


class Abort(BaseException):
    pass


def case_exceptions_that_mean_something_to_python(c):
    kinds = [
        StopIteration,
        StopAsyncIteration,
        GeneratorExit,
        asyncio.CancelledError,
        concurrent.futures.CancelledError,
        TimeoutError,
        ConnectionResetError,
        MemoryError,
        Abort,
    ]
    before = workers(c)
    futures = [c.submit(f, kind, "odd") for f in (throw, throw_async) for kind in kinds]
    return [(f.exception(), f.status) for f in futures], workers(c) == before


class NeedsTwo(Exception):
    """Pickles, but does not unpickle without help."""

    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


class Locked(Exception):
    def __init__(self):
        super().__init__("locked")
        self.lock = threading.Lock()


def case_exceptions_that_do_not_travel_well(c):
    futures = [
        c.submit(throw, NeedsTwo, 1, 2),
        c.submit(throw, Locked),
        c.submit(throw, lambda: ValueError("lone \udc80")),
        c.submit(throw, lambda: ValueError(b"\xff", 2**70)),
    ]
    return [(future.exception(), frames(future)[-1:]) for future in futures]


def case_a_very_long_message(c):
    error = c.submit(throw, lambda: ValueError("x" * 200_000)).exception()
    return type(error), len(str(error))


def case_an_exception_keeps_its_attributes_and_its_chain(c):
    def fail():
        try:
            open("/no/such/file").close()
        except OSError as cause:
            error = RuntimeError("wrapped")
            error.detail = {"code": 7}
            raise error from cause

    error = c.submit(fail).exception()
    cause = error.__cause__
    return error, error.detail, cause, cause.filename, cause.__traceback__ is not None


def case_an_exception_that_is_returned_is_a_result(c):
    future = c.submit(ValueError, "only a value")
    return future.result(), future.status


def case_an_error_spares_the_tiny_tasks_around_it(c):
    worker = workers(c)[0]
    burst(c, worker)
    futures = c.map(step, [divmod] * 30, range(30), [1, 0, 2] * 10, **on(worker))
    wait(futures)
    return [future.status[0] for future in futures], c.gather(futures, errors="skip")


def case_exceptions_that_resist_being_reported(c):
    @dataclasses.dataclass(frozen=True)
    class Frozen(Exception):
        code: int

    class Speechless(Exception):
        def __str__(self):
            raise LookupError("no words")

    def throw(kind):
        raise kind(1)

    before = c.run(os.getpid)
    errors = [c.submit(throw, kind).exception() for kind in (Frozen, Speechless)]
    return [type(error).__name__ for error in errors], c.run(os.getpid) == before


def case_a_task_that_unpickles_only_on_the_main_thread(c):
    class Installer:
        def __reduce__(self):
            return eval, ("(s := __import__('signal')).signal(s.SIGWINCH, s.SIG_DFL)",)

    return c.submit(int, Installer(), pure=False).result()
