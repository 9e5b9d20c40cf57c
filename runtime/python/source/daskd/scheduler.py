"""The stock scheduler, with the hooks that let the head observe and drain it."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable
from typing import Any, Literal, NoReturn

from distributed.core import Status
from distributed.diagnostics.plugin import SchedulerPlugin
from distributed.scheduler import WorkerState

from daskd.placement import PlacingScheduler


class Scheduler(PlacingScheduler):
    def __init__(self, **settings: Any) -> None:
        #: Set when the head should hear news at once.
        self.changed = asyncio.Event()
        #: Workers that had a task since the last observation.
        self.active: set[WorkerState] = set()
        #: How many scatter calls of each client wait for a first worker.
        self.scattering: Counter[str] = Counter()
        #: Addresses of workers whose end must not count against their tasks.
        self.planned_stops: Counter[str] = Counter()
        #: Called as a worker goes; says whether a drain forced it to.
        self.before_removal: Callable[[WorkerState], bool] = lambda _: False
        super().__init__(**settings)
        self.add_plugin(_GraphWatcher(), name="daskd")

    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        """Open no HTTP port: Dask's asks for no certificate."""

    def check_idle_saturated(self, ws: WorkerState, occ: float = -1.0) -> None:
        super().check_idle_saturated(ws, occ)
        if ws.processing:
            self.active.add(ws)

    def handle_worker_status_change(
        self, status: str | Status, worker: str | WorkerState, stimulus_id: str
    ) -> None:
        super().handle_worker_status_change(status, worker, stimulus_id)
        self.changed.set()

    async def remove_worker(
        self,
        address: str,
        *,
        stimulus_id: str,
        expected: bool = False,
        close: bool = True,
    ) -> Literal["OK", "already-removed"]:
        if ws := self.workers.get(self.coerce_address(address)):
            forced = self.before_removal(ws)
            expected = expected or forced or ws.address in self.planned_stops
            self.draining.pop(ws, None)
            self.exclusive.discard(ws)
            self.changed.set()
        outcome: Literal["OK", "already-removed"] = await super().remove_worker(
            address, stimulus_id=stimulus_id, expected=expected, close=close
        )
        return outcome

    async def restart_workers(
        self, workers: list[str] | None = None, **options: Any
    ) -> Any:
        # The scheduler itself restarts only workers that hang, which is a crash.
        hung = options["stimulus_id"].startswith("check-worker-ttl")
        planned = Counter(() if hung else workers or list(self.workers))
        self.planned_stops += planned
        try:
            return await super().restart_workers(workers, **options)
        finally:
            self.planned_stops -= planned

    async def scatter(self, *, client: str, **options: Any) -> Any:  # type: ignore[override]
        waiting = Counter(() if self.running else [client])
        self.scattering += waiting
        self.changed.set()
        try:
            return await super().scatter(client=client, **options)
        finally:
            self.scattering -= waiting

    async def register_nanny_plugin(self, comm: None, **_: Any) -> NoReturn:  # type: ignore[override]
        raise NotImplementedError(
            "This cluster has no Python nanny, so it cannot run a nanny plugin. "
            "Use a WorkerPlugin or Client.upload_file, or set env on the "
            "dask_cluster or dask_worker_pool."
        )


class _GraphWatcher(SchedulerPlugin):
    def update_graph(self, scheduler: Any, **_: Any) -> None:
        scheduler.changed.set()
