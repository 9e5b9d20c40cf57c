"""Sums up what tasks and workers do for the dashboard, as an engine.Activity."""

from __future__ import annotations

import pickle
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any

from distributed.diagnostics.plugin import SchedulerPlugin
from distributed.scheduler import TaskPrefix, TaskState, WorkerState

from daskd.scheduler import Scheduler

# These are as in the Go scheduler's tally.go.
MOST_TALLIES = 500
NOTED_FAILURES = 3
MOST_TEXT = 16 << 10
OTHER = "Other"


@dataclass
class Tally:
    prefixes: set[TaskPrefix] = field(default_factory=set)
    entered: Counter[str] = field(default_factory=Counter)
    seconds: float = 0
    failures: list[dict[str, str]] = field(default_factory=list)


class Watcher(SchedulerPlugin):
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._tallies: defaultdict[str, Tally] = defaultdict(Tally)
        self._tally_of: dict[TaskPrefix, Tally] = {}
        self._runs: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        scheduler.add_plugin(self, name="daskd-activity")
        scheduler.after_scatter = lambda key: self.transition(key, "released", "memory")

    def transition(
        self, key: Any, start: str, finish: str, *_: Any, **news: Any
    ) -> None:
        ts = self._scheduler.tasks.get(key)
        if ts is None:
            return
        name = ts.prefix.name
        if (tally := self._tally_of.get(ts.prefix)) is None:
            named = name in self._tallies or len(self._tallies) < MOST_TALLIES
            tally = self._tally_of[ts.prefix] = self._tallies[name if named else OTHER]
            tally.prefixes.add(ts.prefix)
        tally.entered[finish] += 1
        if start != "processing":
            return
        for span in news.get("startstops") or ():
            moves = span["action"] != "compute"
            self._runs[news["worker"]].append(
                {
                    "kind": span["action"] if moves else name,
                    "moves": moves,
                    "failed": finish == "erred" and not moves,
                    "start": span["start"],
                    "stop": span["stop"],
                }
            )
            if finish == "memory" and not moves:
                tally.seconds += span["stop"] - span["start"]
        if ts.exception_blame is ts and len(tally.failures) < NOTED_FAILURES:
            tally.failures.append(self._explain(ts, news.get("worker", "")))

    def _explain(self, ts: TaskState, address: str) -> dict[str, str]:
        exception: Any = ts.exception
        text = ts.exception_text
        if not text and isinstance(exception, bytes):
            # The scheduler's own, such as KilledWorker, come with no text.
            error = pickle.loads(exception)
            text = f"{type(error).__name__}: {error}"
        ws = self._scheduler.workers.get(address)
        return {
            "key": repr(ts.key),
            "worker": str(ws.name) if ws else address,
            "exception": (text or "")[:MOST_TEXT],
            "traceback": (ts.traceback_text or "")[-MOST_TEXT:],
        }

    def take(self) -> dict[str, Any]:
        activity = {
            "clients": len(self._scheduler.client_comms),
            "kinds": [_describe(*named) for named in self._tallies.items()],
            "workers": [self._usage(ws) for ws in self._scheduler.workers.values()],
        }
        self._runs.clear()
        crowded = len(self._tallies) > MOST_TALLIES / 2
        for prefix in list(filterfalse(self._has_tasks, self._tally_of)):
            self._tally_of.pop(prefix).prefixes.remove(prefix)
        for name, tally in list(self._tallies.items()):
            tally.failures = []
            if crowded and not tally.prefixes:
                del self._tallies[name]
        return activity

    def _has_tasks(self, prefix: TaskPrefix) -> bool:
        # Client.restart drops the prefixes as they are.
        known = self._scheduler.task_prefixes.get(prefix.name) is prefix
        return known and bool(prefix.groups)

    def _usage(self, ws: WorkerState) -> dict[str, Any]:
        spilled = ws.metrics["spilled_bytes"]
        return {
            "name": str(ws.name),
            "threads": ws.nthreads,
            "tasks": len(ws.processing),
            "cpu": ws.metrics["cpu"],
            "managed": ws.metrics["managed_bytes"] - spilled["memory"],
            "spilled": spilled["disk"],
            "runs": self._runs[ws.address],
        }


def _describe(name: str, tally: Tally) -> dict[str, Any]:
    tasks: Counter[str] = Counter()
    for prefix in tally.prefixes:
        tasks.update(prefix.states)
    del tasks["forgotten"]
    return {
        "name": name,
        "tasks": +tasks,
        "entered": dict(tally.entered),
        "seconds": tally.seconds,
        "failures": tally.failures,
    }
