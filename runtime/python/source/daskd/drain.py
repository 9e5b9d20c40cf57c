"""Empties workers of tasks and data, then removes them."""

from __future__ import annotations

import asyncio
from collections import Counter, defaultdict
from time import monotonic
from typing import Any

from distributed.core import Status
from distributed.scheduler import WorkerState

from daskd.move import Mover
from daskd.placement import label
from daskd.scheduler import Scheduler

# A pause that spilling ends sooner than this is not worth moving tasks for.
PAUSE_PATIENCE_SECONDS = 2
STIMULUS = "daskd-drain"
NOT_STARTED = ("ready", "constrained", "waiting")


def busy_workers(scheduler: Scheduler) -> set[WorkerState]:
    """Workers with tasks, actors or data on its way, and those that a plugin needs, as for a shuffle."""
    free = [ws for ws in scheduler.workers.values() if not (ws.processing or ws.actors)]
    for plugin in list(scheduler.plugins.values()):
        free = plugin.valid_workers_downscaling(scheduler, free)
    return (
        set(scheduler.workers.values()).difference(free) | scheduler.scatters.targets()
    )


class Drainer:
    def __init__(self, scheduler: Scheduler) -> None:
        self.losses: list[dict[str, Any]] = []
        self._scheduler = scheduler
        self._groups: list[list[WorkerState]] = []
        self._forced: set[WorkerState] = set()
        self._drained: set[WorkerState] = set()
        self._optional: set[WorkerState] = set()
        self._movers: dict[WorkerState, Mover] = {}
        self._promised: Counter[str] = Counter()
        self._asked_back: dict[WorkerState, set[tuple[Any, Any]]] = defaultdict(set)
        self._paused_since: dict[WorkerState, float] = {}
        self._wake = asyncio.Event()
        scheduler.steal_listeners[STIMULUS] = self._steal_response
        scheduler.before_removal = self._before_removal

    def order(self, drains: list[dict[str, Any]] | None) -> None:
        """Drain exactly these groups of workers; any other goes back to work."""
        s = self._scheduler
        self._groups, self._forced, self._optional = [], set(), set()
        for drain in drains or ():
            group = [s.workers[a] for a in drain["workers"] if a in s.workers]
            self._groups.append(group)
            if drain["force"]:
                self._forced.update(group)
            if drain["optional"]:
                self._optional.update(group)
        wanted = {ws for group in self._groups for ws in group}
        for ws in wanted - s.draining.keys():
            s.begin_drain(ws)
            self._movers[ws] = Mover(s, ws, self._promised, self._wake.set)
        for ws in s.draining.keys() - wanted:
            s.end_drain(ws)
            self._asked_back.pop(ws, None)
            del self._movers[ws]
        self._wake.set()

    async def run(self) -> None:
        while True:
            began = monotonic()
            self._relieve_paused_workers()
            for group in self._groups:
                await self._advance(group)
            pause = max(0.05 if self._groups else 0.5, 10 * (monotonic() - began))
            timer = asyncio.get_running_loop().call_later(pause, self._wake.set)
            await self._wake.wait()
            timer.cancel()
            self._wake.clear()

    async def _advance(self, group: list[WorkerState]) -> None:
        s = self._scheduler
        group = [ws for ws in group if ws in s.draining]
        data_left = False
        for ws in group:
            self._take_back_tasks(ws)
            movable, immovable = self._movers[ws].advance(ws in self._forced)
            # Waiting cannot save what cannot move, but an autoscaler may not give it up.
            data_left |= movable or (immovable and ws in self._optional)
        if not group:
            return
        if self._forced.issuperset(group):
            done = not (data_left and s.running)
        else:
            done = not data_left and busy_workers(s).isdisjoint(group)
        if done:
            self._drained.update(group)
            await asyncio.gather(
                *(
                    s.remove_worker(ws.address, expected=True, stimulus_id=STIMULUS)
                    for ws in group
                )
            )

    def _take_back_tasks(self, ws: WorkerState) -> None:
        """Only the worker knows which tasks have not started, so ask it as a thief would."""
        asked = self._asked_back[ws]
        for ts in ws.processing:
            bound = ts.worker_restrictions == {ws.address} and not ts.loose_restrictions
            if not bound and (ts.key, ts.run_id) not in asked:
                asked.add((ts.key, ts.run_id))
                self._scheduler.worker_send(
                    ws.address,
                    {"op": "steal-request", "key": ts.key, "stimulus_id": STIMULUS},
                )

    def _steal_response(self, **response: Any) -> None:
        if response["state"] in NOT_STARTED:
            self._scheduler._reschedule(
                response["key"], response["worker"], stimulus_id=STIMULUS
            )
            self._scheduler.stimulus_queue_slots_maybe_opened(stimulus_id=STIMULUS)
            self._scheduler.changed.set()

    def _relieve_paused_workers(self) -> None:
        s, now = self._scheduler, monotonic()
        self._paused_since = {
            ws: self._paused_since.get(ws, now)
            for ws in s.workers.values()
            if ws.status == Status.paused
        }
        for ws, since in self._paused_since.items():
            if s.running and now - since > PAUSE_PATIENCE_SECONDS:
                self._take_back_tasks(ws)
        for ws in self._asked_back.keys() - self._paused_since.keys():
            if ws not in s.draining:
                del self._asked_back[ws]

    def _before_removal(self, ws: WorkerState) -> bool:
        """Record what a planned stop costs, and say whether this is one."""
        planned = ws in self._forced or ws in self._drained
        self._forced.discard(ws)
        self._drained.discard(ws)
        self._movers.pop(ws, None)
        if not planned:
            return False
        lost = [ts for ts in ws.has_what if len(ts.who_has or ()) == 1]
        running = min(len(ws.processing), ws.nthreads + len(ws.long_running))
        if lost or running:
            self.losses.append(
                {
                    "pool": label(ws, "pool"),
                    "replica": label(ws, "replica"),
                    "tasks": running,
                    "keys": len(lost),
                    "irreplaceable": sum(ts.actor or not ts.run_spec for ts in lost),
                    "bytes": sum(ts.get_nbytes() for ts in lost),
                }
            )
        return True
