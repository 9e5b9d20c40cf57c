"""Short cuts around the parts of Dask's tasks that cost more than a small task does."""

from __future__ import annotations

import inspect
from functools import partial
from typing import Any

from dask._task_spec import GraphNode, Task, _execute_subgraph
from dask.typing import Key


def is_coroutine(task: Any) -> bool:
    """Dask's own test inspects signatures, so it is asked only about what has a sign of being one."""
    function = getattr(task, "func", None)
    while isinstance(function, partial):
        function = function.func
    code = getattr(function, "__code__", None)
    is_plain = code is None or (
        inspect.isfunction(function)
        and not code.co_flags & inspect.CO_COROUTINE
        and not vars(function)
    )
    return not is_plain and bool(task.is_coro)


def quicken(task: Any) -> Any:
    """Return the task. Dask orders the steps of a fused one on each call, though most are a chain."""
    if type(task) is Task and task.func is _execute_subgraph:
        task.func = _execute_fused
    return task


def _execute_fused(
    steps: dict[Key, GraphNode], last: Key, names: tuple[Key, ...], *values: Any
) -> Any:
    chain = [last]
    while len(chain) < len(steps):
        before = steps[chain[-1]].dependencies & steps.keys()
        if len(before) != 1:
            break
        chain += before
    if len(chain) < len(steps) or not steps.keys().isdisjoint(names):
        return _execute_subgraph(steps, last, names, *values)
    known = dict(zip(names, values, strict=False))
    used = None
    for key in reversed(chain):
        known[key] = quicken(steps[key])(known)
        known.pop(used, None)  # type: ignore[arg-type]
        used = key
    return known[last]
