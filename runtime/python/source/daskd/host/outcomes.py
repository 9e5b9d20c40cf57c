"""Describes results and errors for the scheduler, as a stock worker does."""

from __future__ import annotations

import logging
import os
import pickle
from collections.abc import Generator
from functools import lru_cache
from typing import Any

from dask import _task_spec
from dask.utils import typename
from distributed import protocol
from distributed.core import error_message
from distributed.worker import _run_task_simple

#: The fields of a failure.
FAILURE = ("exception", "traceback", "exception_text", "traceback_text")

_PLUMBING = (os.path.dirname(__file__), _task_spec.__file__)


def describe_type(kind: Any) -> tuple[bytes, str]:
    """Return its pickle and its name."""
    try:
        return _describe(kind)
    except TypeError:  # a class may be unhashable
        return _describe.__wrapped__(kind)


@lru_cache(maxsize=256)
def _describe(kind: type) -> tuple[bytes, str]:
    name = typename(kind)
    try:
        return protocol.pickle.dumps(kind), name
    except Exception:
        return pickle.dumps(name), name


def explain(error: BaseException) -> dict[str, Any]:
    """Dask's message for an error, without the frames that lead to the task."""
    traceback = error.__traceback__
    while traceback and traceback.tb_frame.f_code.co_filename.startswith(_PLUMBING):
        traceback = traceback.tb_next
    BaseException.with_traceback(error, traceback)
    # A closed generator raises what it is thrown, and adds no frame.
    closed: Generator[Any] = (_ for _ in ())
    closed.close()
    message: Any
    try:
        message = _run_task_simple(closed.throw, error, 0)  # type: ignore[arg-type]
    except Exception as second:  # such as from the error's own __str__
        message = error_message(second)
    return {name: message[name] for name in FAILURE}


def log_failure(key: object, task: object, failure: dict[str, Any]) -> None:
    """In Dask's words, which users search for."""
    logging.getLogger("distributed.worker").error(
        "Compute Failed\nKey:       %s\nState:     executing\nTask:  %s\nException: %r\nTraceback: %r\n",
        key,
        repr(task)[:1000],
        failure["exception_text"],
        failure["traceback_text"],
    )
