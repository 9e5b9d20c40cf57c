"""Turns an update-graph message into numbered tasks, as the stock scheduler would take them."""

from __future__ import annotations

import pickle
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import dask.config
import msgpack  # type: ignore[import-untyped]
from dask._expr import HLGExpr, _HLGExprSequence
from dask._task_spec import Alias, GraphNode, convert_legacy_graph
from dask.delayed import optimize as optimize_delayed
from dask.highlevelgraph import MaterializedLayer
from dask.order import order
from dask.typing import Key
from dask.utils import parse_timedelta
from distributed import protocol
from distributed.shuffle._core import P2PBarrierTask

from daskd.channel import Frame
from daskd.side.rules import Rulebook, as_priority

# Stock Dask's words, which users search for.
_UNDESERIALIZABLE = (
    "Error during deserialization of the task graph. This frequently\n"
    "occurs if the Scheduler and Client have different environments.\n"
    "For more information, see\n"
    "https://docs.dask.org/en/stable/deployment-considerations.html#consistent-software-environments\n"
)

_PLAIN_PICKLE = msgpack.packb(
    {"serializer": "pickle", "writeable": [], "num-sub-frames": 1}
)

_seconds = lru_cache(parse_timedelta)


@dataclass(slots=True)
class Graph:
    #: What concerns the whole graph.
    summary: dict[str, Any]
    #: Each has an entry for each node. The wanted nodes come first.
    columns: dict[str, list[Any]]
    #: None stands for a key from outside.
    tasks: list[GraphNode | None]


def is_undeserializable(error: Exception) -> bool:
    return type(error) is RuntimeError and str(error) == _UNDESERIALIZABLE


def _load_plain(frames: list[Frame]) -> tuple[dict[str, Any], Any] | None:
    """Read the usual message, of two pickles with no buffers, in half the time that Dask takes."""
    if len(frames) != 4 or frames[1] != _PLAIN_PICKLE:
        return None
    message = msgpack.unpackb(frames[0], use_list=False, strict_map_key=False)
    if (
        message.get("annotations") != {"__Pickled__": 3}
        or type(message["keys"]) is not dict
    ):
        return None
    message["keys"] = message["keys"]["as-list"]
    message["annotations"] = pickle.loads(msgpack.unpackb(frames[3])["pickled-obj"])
    return message, pickle.loads(frames[2])


def _load(frames: list[Frame]) -> tuple[dict[str, Any], Any]:
    try:
        if plain := _load_plain(frames):
            return plain
        message = protocol.loads(frames, deserialize=False)
        serialized = message.pop("expr_ser")
        return message, protocol.deserialize(serialized.header, serialized.frames)
    except Exception as error:
        raise RuntimeError(_UNDESERIALIZABLE) from error
    finally:
        frames.clear()


def _skip_culling(expression: Any) -> None:
    """All that Dask does to a delayed graph is cull it, in a time that grows with the square of its size.

    `_walk` culls too, so that is needed only to leave layers unbuilt or annotations uncalled.
    """
    if type(expression) is not _HLGExprSequence or dask.config.get(
        "optimization.fuse.delayed", None
    ):
        return
    for part in expression.operands:
        if (
            isinstance(part, HLGExpr)
            and part.low_level_optimizer is optimize_delayed
            and all(
                type(layer) is MaterializedLayer and not layer.annotations
                for layer in part.hlg.layers.values()
            )
        ):
            part.operands[part._parameters.index("low_level_optimizer")] = None


def _fused_transfers(
    barrier: P2PBarrierTask, everything: dict[Key, GraphNode]
) -> set[Key]:
    """A shuffle that starts again redoes its barrier's inputs, but fusion leaves only aliases there."""
    inputs = map(everything.get, barrier.dependencies)
    return {key for task in inputs if type(task) is Alias for key in task.dependencies}


def _walk(
    everything: dict[Key, GraphNode], keys: list[Key]
) -> tuple[dict[Key, int], list[GraphNode | None], list[tuple[int, ...]]]:
    """Extend keys with all that they need. Return their numbers, tasks and inputs."""
    numbers = {key: number for number, key in enumerate(keys)}
    tasks: list[GraphNode | None] = []
    inputs: list[tuple[int, ...]] = []
    for key in keys:
        task = everything.get(key)
        tasks.append(task)
        if task is None or not (dependencies := task.dependencies):
            inputs.append(())
            continue
        if type(task) is P2PBarrierTask:
            dependencies = dependencies | _fused_transfers(task, everything)
        needs = []
        for dependency in dependencies:
            number = numbers.setdefault(dependency, len(keys))
            if number == len(keys):
                keys.append(dependency)
            needs.append(number)
        inputs.append(tuple(needs))
    return numbers, tasks, inputs


def expand(frames: list[Frame]) -> Graph:
    message, expression = _load(frames)
    _skip_culling(expression)
    low_level = expression.__dask_graph__()
    annotations_by_key = expression.__dask_annotations__()
    del expression
    everything = convert_legacy_graph(low_level)
    del low_level

    keys = list(set(message["keys"]))
    wanted = len(keys)
    numbers, tasks, inputs = _walk(everything, keys)
    ranks = message.get("internal_priority") or order(
        {key: everything[key] for key in keys if key in everything}
    )
    columns: dict[str, list[Any]] = {
        "keys": keys,
        "inputs": inputs,
        "order": [ranks.get(key, 0) for key in keys],
        "producer": [task is not None and task.data_producer for task in tasks],
    }
    summary: dict[str, Any] = {
        "size": len(keys),
        "wanted": wanted,
        "fifo_timeout": _seconds(message.get("fifo_timeout") or 0),
    }
    if actors := message.get("actors"):
        chosen = keys[:wanted] if actors is True else actors
        summary["actors"] = [numbers[key] for key in chosen]
    if priority := message.get("user_priority"):
        columns["priority"] = [
            as_priority(
                priority.get(key, 0) if isinstance(priority, dict) else priority
            )
            for key in keys
        ]
    if annotations_by_key or message.get("annotations"):
        book = Rulebook(message.get("annotations") or {}, annotations_by_key)
        columns["rule"] = [
            0 if task is None else book.number_for(key)
            for key, task in zip(keys, tasks, strict=True)
        ]
        summary["rules"] = book.rules
    return Graph(summary, columns, tasks)
