"""Sends a graph to Go in parts, so that neither side holds it twice. decode.go reads them."""

from __future__ import annotations

import numbers
from collections.abc import Iterator
from typing import Any

import msgpack  # type: ignore[import-untyped]
from dask._task_spec import GraphNode

from daskd.channel import Channel
from daskd.side.graph import Graph
from daskd.side.pickling import TaskPickler

_PART_NODES = 1 << 14
_PART_BYTES = 1 << 18


def _plain_number(value: object) -> int | float:
    """NumPy's numbers turn up in keys, where they equal Python's."""
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    raise TypeError(f"A task's key cannot hold {value!r}")


_pack = msgpack.Packer(default=_plain_number).pack


def _pickling_order(tasks: list[GraphNode | None], again: set[int]) -> Iterator[int]:
    yield from range(len(tasks))
    yield from sorted(again)


def send_graph(channel: Channel, graph: Graph) -> None:
    tasks = graph.tasks
    # A small graph is one message: each of these steps adds to the last part of the one before.
    part: dict[str, Any] = graph.summary
    for first in range(0, len(tasks), _PART_NODES):
        if first:
            channel.send([_pack(part)])
            part = {}
        part["first"] = first
        for name, column in graph.columns.items():
            part[name] = column[first : first + _PART_NODES]

    pickler = TaskPickler(shares=len(tasks) > 1)
    specs: list[object] = []

    def flush(part: dict[str, Any], last: bool) -> None:
        buffers = pickler.buffers.take_unsent()
        part.update(buffers=list(range(1, 1 + len(buffers))), specs=specs, last=last)
        channel.send([_pack(part), *buffers])
        specs.clear()

    size = 0
    for number in _pickling_order(tasks, pickler.outdated):
        if (task := tasks[number]) is None:
            continue
        data, buffers = pickler.pickle(number, task)
        specs += number, data, buffers
        size += len(data)
        if size + pickler.buffers.unsent_bytes > _PART_BYTES:
            flush(part, last=False)
            part, size = {}, 0
    flush(part, last=True)
