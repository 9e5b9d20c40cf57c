"""The stock scheduler, with the hooks that let the head observe and drain it."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable
from time import monotonic
from typing import Any, Literal, NoReturn

from dask.typing import Key
from distributed.core import Status
from distributed.diagnostics.plugin import SchedulerPlugin
from distributed.metrics import time
from distributed.scheduler import WorkerState, heartbeat_interval

from daskd.fences import FENCE, Fences
from daskd.placement import PlacingScheduler
from daskd.residue import let_go_of_broken_transfers
from daskd.scatters import Scatters


class Scheduler(PlacingScheduler):
    def __init__(self, **settings: Any) -> None:
        #: Set when the head should hear news at once.
        self.changed = asyncio.Event()
        #: Workers that had a task since the last observation.
        self.active: set[WorkerState] = set()
        self.scatters = Scatters()
        #: Addresses of workers whose end must not count against their tasks.
        self.planned_stops: Counter[str] = Counter()
        #: Called as a worker goes; says whether a drain planned that.
        self.before_removal: Callable[[WorkerState], bool] = lambda _: False
        #: Called with each key that a scatter adds, which is no transition.
        self.after_scatter: Callable[[Any], None] = lambda _: None
        super().__init__(**settings)
        let_go_of_broken_transfers(self)
        self._fences = Fences(self)
        #: Who hears the answers to steal requests of ours, by their stimulus id.
        self.steal_listeners: dict[str, Callable[..., None]] = {
            FENCE: self._fences.passed
        }
        self._stock_steal_response = self.stream_handlers.get("steal-response")
        self.stream_handlers["steal-response"] = self._steal_response
        self.handlers["update_data"] = self._update_data_of_client
        self.add_plugin(_GraphWatcher(), name="daskd")

    def _steal_response(self, **response: Any) -> None:
        if listener := self.steal_listeners.get(
            response["stimulus_id"], self._stock_steal_response
        ):
            listener(**response)

    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        """Dask's own port asks for no certificate, so pages.py opens another."""

    def identity(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """A notebook cannot show a Client unless there is an entry for the dashboard."""
        return {**super().identity(*args, **kwargs), "services": {"dashboard": 0}}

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
            drained = self.before_removal(ws)
            expected = expected or drained or ws.address in self.planned_stops
            self.draining.pop(ws, None)
            self.exclusive.discard(ws)
            self._fences.lift(ws.address)
            self.changed.set()
        outcome: Literal["OK", "already-removed"] = await super().remove_worker(
            address, stimulus_id=stimulus_id, expected=expected, close=close
        )
        return outcome

    async def gather_on_worker(
        self, worker_address: str, who_has: dict[Key, list[str]]
    ) -> set[Key]:
        # A call can overtake an order to drop an earlier copy, which would then pass for the new one.
        await self._fences.catch_up(worker_address)
        if worker_address not in self.workers:
            return set(who_has)
        failed = await super().gather_on_worker(worker_address, who_has)
        # Dask leaves a copy on its taker for good if the key was released on its way.
        taker = self.workers.get(worker_address)
        if taker is not None:
            copied = who_has.keys() - failed
            unwanted = [
                key for key in copied if self.tasks.get(key) not in taker.has_what
            ]
            self.add_keys(worker_address, unwanted)
        return failed

    async def check_worker_ttl(self) -> None:
        """If it was the scheduler that was stopped, heartbeats are waiting to be read."""
        overdue = time() - (self.worker_ttl or 0)
        if any(ws.last_seen < overdue for ws in self.workers.values()):
            await asyncio.sleep(4 * heartbeat_interval(len(self.workers)))
            await super().check_worker_ttl()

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

    async def scatter(  # type: ignore[override]
        self, *, client: str, timeout: float = 2, **options: Any
    ) -> Any:
        self.changed.set()
        deadline = monotonic() + timeout
        with self.scatters.waiting_for_worker(client):
            while not self.running and monotonic() < deadline:  # noqa: ASYNC110
                await asyncio.sleep(0.02)
        self.active.update(self.running)
        with self.scatters.relaying(self.running):
            left = max(0, deadline - monotonic())
            return await super().scatter(client=client, timeout=left, **options)

    def get_ncores_running(self, workers: Any = None) -> dict[str, int]:
        """Only a direct scatter asks this, and it ends with update_data."""
        self.scatters.begin_direct(self.running)
        self.active.update(self.running)
        self.changed.set()
        return super().get_ncores_running(workers)

    def update_data(self, *, who_has: Any, **options: Any) -> None:
        added = [key for key in who_has if key not in self.tasks]
        super().update_data(who_has=who_has, **options)
        for key in added:
            self.after_scatter(key)

    def _update_data_of_client(self, **data: Any) -> None:
        self.scatters.end_direct()
        self.update_data(**data)

    async def register_nanny_plugin(self, comm: None, **_: Any) -> NoReturn:  # type: ignore[override]
        raise NotImplementedError(
            "This cluster has no Python nanny, so it cannot run a nanny plugin. "
            "Use a WorkerPlugin or Client.upload_file, or set env on the "
            "dask_cluster or dask_worker_pool."
        )


class _GraphWatcher(SchedulerPlugin):
    def update_graph(self, scheduler: Any, **_: Any) -> None:
        scheduler.changed.set()
