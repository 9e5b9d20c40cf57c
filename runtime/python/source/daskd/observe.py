"""Sums up the scheduler's state for the control loop, as a control.Load."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from itertools import starmap
from numbers import Real
from typing import Any

from distributed.core import Status
from distributed.scheduler import TaskPrefix, TaskState, WorkerState

from daskd.drain import busy_workers
from daskd.move import last_copies
from daskd.placement import label
from daskd.scheduler import Scheduler

# Queued tasks ask for no resources, so a sample tells all but their number.
QUEUE_SAMPLE = 100
# A paused worker with less than this share of its limit to spill cannot recover.
NOTHING_TO_SPILL = 0.05

#: Resources, whether they are only a wish, and whether the task is pinned.
Needs = tuple[tuple[tuple[str, float], ...], bool, bool]
PLAIN: Needs = ((), False, False)
PINNED: Needs = ((), False, True)


def observe(scheduler: Scheduler) -> dict[str, Any]:
    busy = busy_workers(scheduler)
    workers = [
        _describe(scheduler, ws, ws in busy)
        for ws in scheduler.workers.values()
        if ws.status != Status.init
    ]
    scheduler.active.clear()
    return {
        "workers": workers,
        "demand": _demand(scheduler),
        "running": sum(len(ws.processing) for ws in scheduler.workers.values()),
        "waiting": len(scheduler.queued)
        + len(scheduler.unrunnable)
        + scheduler.scatters.waiting(),
    }


def _describe(scheduler: Scheduler, ws: WorkerState, busy: bool) -> dict[str, Any]:
    spillable = ws.metrics["managed_bytes"] - ws.metrics["spilled_bytes"]["memory"]
    stuck = (
        scheduler.draining.get(ws, ws.status) == Status.paused
        and not ws.executing
        and spillable < NOTHING_TO_SPILL * ws.memory_limit
    )
    return {
        "name": str(ws.name),
        "address": ws.address,
        "host": ws.host,
        "pool": label(ws, "pool"),
        "replica": label(ws, "replica"),
        "status": "draining" if ws in scheduler.draining else ws.status.name,
        "threads": ws.nthreads,
        "memory_limit_bytes": ws.memory_limit,
        "memory_used_bytes": ws.metrics["memory"],
        "busy": busy,
        "active": ws in scheduler.active,
        "keys": len(ws.has_what),
        "bytes": ws.nbytes,
        "stuck": stuck,
        "irreplaceable": stuck
        and any(ts.actor or not ts.run_spec for ts in last_copies(scheduler, ws)),
    }


def _demand(scheduler: Scheduler) -> list[dict[str, Any]]:
    groups = Counter(_classify(scheduler, scheduler.unrunnable))
    for ws in scheduler.workers.values():
        groups.update(_classify(scheduler, ws.processing - ws.long_running))

    tasks: Counter[Needs] = Counter()
    seconds: dict[Needs, float] = {}

    def add(needs: Needs, count: int, each: float) -> None:
        if count:
            tasks[needs] += count
            seconds[needs] = seconds.get(needs, 0) + count * each

    for (needs, prefix), count in groups.items():
        add(needs, count, scheduler._get_prefix_duration(prefix))
    if sample := list(scheduler.queued.peekn(QUEUE_SAMPLE)):
        total = sum(scheduler._get_prefix_duration(ts.prefix) for ts in sample)
        add(PLAIN, len(scheduler.queued), total / len(sample))
    add(PLAIN, scheduler.scatters.waiting(), 0)

    return [
        {
            "resources": dict(needs[0]),
            "loose": needs[1],
            "pinned": needs[2],
            "tasks": tasks[needs],
            "seconds": seconds[needs],
        }
        for needs in sorted(tasks)
    ]


def _classify(
    scheduler: Scheduler, tasks: Iterable[TaskState]
) -> Iterable[tuple[Needs, TaskPrefix]]:
    for ts in tasks:
        if (
            ts.worker_restrictions or ts.host_restrictions
        ) and not ts.loose_restrictions:
            # A new replica is no help to these, but their workers' absence is news.
            if ts.processing_on is None and not _has_named_worker(scheduler, ts):
                yield PINNED, ts.prefix
        elif ts.resource_restrictions:
            resources = sorted(starmap(_need, ts.resource_restrictions.items()))
            yield (tuple(resources), ts.loose_restrictions, False), ts.prefix
        else:
            yield PLAIN, ts.prefix


def _need(name: object, amount: Any) -> tuple[str, float]:
    """An amount that is no number becomes part of a name, which no pool has."""
    if isinstance(amount, Real) and math.isfinite(amount):
        return str(name), float(amount)
    return f"{name} (whose amount, {amount!r}, is not a finite number)", 1


def _has_named_worker(scheduler: Scheduler, ts: TaskState) -> bool:
    return any(a in scheduler.workers for a in ts.worker_restrictions or ()) or any(
        scheduler.coerce_hostname(host) in scheduler.host_info
        for host in ts.host_restrictions or ()
    )
