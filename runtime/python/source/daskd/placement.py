"""Where tasks may run, given exclusive pools and workers that drain."""

from __future__ import annotations

from typing import Any

import distributed
from distributed.core import Status
from distributed.scheduler import TaskState, WorkerState
from distributed.shuffle._core import barrier_key


def label(ws: WorkerState, name: str) -> Any:
    """Return what a worker's replica said of it; "" if it was started by hand."""
    return ws.extra.get("daskd", {}).get(name, "")


class PlacingScheduler(distributed.Scheduler):
    def __init__(self, **settings: Any) -> None:
        self.exclusive: set[WorkerState] = set()
        #: The status that each draining worker last gave for itself.
        self.draining: dict[WorkerState, Status] = {}
        super().__init__(**settings)
        self._keep_thieves_to_valid_workers()
        self._keep_shuffles_to_valid_workers()

    def begin_drain(self, ws: WorkerState) -> None:
        """Give a worker no new tasks. It is not told, so it runs those it has."""
        self.draining[ws] = ws.status
        super().handle_worker_status_change(Status.closing_gracefully, ws, "drain")

    def end_drain(self, ws: WorkerState) -> None:
        super().handle_worker_status_change(self.draining.pop(ws), ws, "undrain")

    def handle_worker_status_change(
        self, status: str | Status, worker: str | WorkerState, stimulus_id: str
    ) -> None:
        ws = self.workers.get(worker) if isinstance(worker, str) else worker
        if ws is not None and ws in self.draining:
            self.draining[ws] = Status[status] if isinstance(status, str) else status
        else:
            super().handle_worker_status_change(status, worker, stimulus_id)

    def check_idle_saturated(self, ws: WorkerState, occ: float = -1.0) -> None:
        super().check_idle_saturated(ws, occ)
        if ws.status != Status.closed and label(ws, "exclusive"):
            self.exclusive.add(ws)
            # Queued tasks, which ask for no resources, go to the workers in this set.
            self.idle_task_count.discard(ws)

    def valid_workers(self, ts: TaskState) -> set[WorkerState] | None:
        valid = super().valid_workers(ts)
        if ts.loose_restrictions and valid is not None and not valid:
            return self.running - self.exclusive
        if not self.exclusive or ts.resource_restrictions or ts.worker_restrictions:
            return valid
        return (self.running if valid is None else valid) - self.exclusive

    def decide_worker_non_rootish(self, ts: TaskState) -> WorkerState | None:
        ws = super().decide_worker_non_rootish(ts)
        if ws in self.exclusive and not self.valid_workers(ts):
            return None
        if ws is None and ts.worker_restrictions:
            # No other worker can ever run this task, such as a shuffle's output.
            needs = (ts.resource_restrictions or {}).items()
            for ws in self.draining:
                if ws.address in ts.worker_restrictions and all(
                    ws.resources.get(name, 0) >= amount for name, amount in needs
                ):
                    return ws
            return None
        return ws

    def decide_worker_rootish_queuing_disabled(
        self, ts: TaskState
    ) -> WorkerState | None:
        if self.exclusive:
            return self.decide_worker_non_rootish(ts)
        return super().decide_worker_rootish_queuing_disabled(ts)

    def _keep_thieves_to_valid_workers(self) -> None:
        stealing = self.extensions.get("stealing")
        if stealing is None:
            return
        stock = stealing._get_thief

        def get_thief(
            scheduler: Any, ts: TaskState, thieves: set[WorkerState], **rest: Any
        ) -> Any:
            if self.exclusive:
                thieves = thieves - (self.exclusive - (self.valid_workers(ts) or set()))
            return stock(scheduler, ts, thieves, **rest) if thieves else None

        stealing._get_thief = get_thief

    def _keep_shuffles_to_valid_workers(self) -> None:
        """Stock Dask spreads a shuffle over all workers, unless its barrier names some."""
        shuffles: Any = self.plugins["shuffle"]
        stock = shuffles._calculate_worker_for

        def worker_for(spec: Any) -> Any:
            barrier = self.tasks[barrier_key(spec.id)]
            if barrier.worker_restrictions or not (self.exclusive or self.draining):
                return stock(spec)
            valid = self.valid_workers(barrier) or self.running
            barrier.worker_restrictions = {ws.address for ws in valid}
            try:
                return stock(spec)
            finally:
                barrier.worker_restrictions = None

        shuffles._calculate_worker_for = worker_for
