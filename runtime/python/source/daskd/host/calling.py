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
    """Return the task. On each call of a fused one Dask runs `order`, which is
    slow, and leaves the inputs in cycles until the collector comes by."""
    if type(task) is Task and task.func is _execute_subgraph:
        task.func = _execute_fused
    return task


def _execute_fused(
    steps: dict[Key, GraphNode], last: Key, names: tuple[Key, ...], *values: Any
) -> Any:
    known = dict(zip(names, values, strict=False))
    uses: dict[Key, int] = {}
    for step in steps.values():
        for key in step.dependencies:
            uses[key] = uses.get(key, 0) + 1
    # Depth first, so that each result is let go of soon.
    pending = [last]
    while pending:
        if (key := pending[-1]) in known:
            pending.pop()
        elif lacking := steps[key].dependencies - known.keys():
            pending += lacking
        else:
            known[key] = quicken(steps[key])(known)
            for used in steps[key].dependencies:
                uses[used] -= 1
                if not uses[used]:
                    # Its key stays, as a mark that it is done.
                    known[used] = None
    return known[last]
