"""`worker.state`: what Dask's code, tasks and plugins read of a WorkerState."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from dask.typing import Key
from distributed.worker_state_machine import WorkerState

from daskd.host.store import Store
from daskd.host.tasks import Tasks, TaskView, lacking, needs_stock

if TYPE_CHECKING:
    from daskd.host.worker import Worker

_BY_STATUS = {
    "waiting": "waiting",
    "ready": "ready",
    "constrained": "constrained",
    "in_flight_tasks": "flight",
    "missing_dep_flight": "missing",
}

# Go is told of these once.
_FIXED = (
    "nthreads",
    "total_resources",
    "transfer_incoming_count_limit",
    "transfer_incoming_bytes_limit",
    "transfer_message_bytes_limit",
)


class State:
    def __init__(self, worker: Worker, stock: WorkerState, data: Store) -> None:
        self._worker = worker
        self.address: str | None = None
        self.data, self.tasks = data, Tasks(worker)
        self.actors: dict[Key, Any] = {}
        #: The results that came from outside, each with how many of its arrivals Go has yet to note.
        self.given: Counter[Key] = Counter()
        self.nthreads, self.total_resources = stock.nthreads, stock.total_resources
        self.plugins, self.validate = stock.plugins, False
        self.transfer_incoming_count_limit = stock.transfer_incoming_count_limit
        self.transfer_incoming_bytes_limit = stock.transfer_incoming_bytes_limit
        self.transfer_message_bytes_limit = stock.transfer_message_bytes_limit
        self.transfer_incoming_bytes = self.transfer_incoming_count = 0
        self.transfer_incoming_count_total = 0
        self.task_counter = SimpleNamespace(current_count=self._count)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED and self._worker.registered:
            raise needs_stock(f"Changing WorkerState.{name} after the start")
        super().__setattr__(name, value)

    def _summary(self, name: str, at_first: Any) -> Any:
        summary = self._worker.driver.ask("summary")
        return summary[name] if summary else at_first

    def _count(self, by_prefix: bool = True) -> dict[Any, int]:
        if by_prefix:
            return Counter((view.prefix, view.state) for view in self.tasks.values())
        return dict(self._summary("counts", {}))

    @property
    def nbytes(self) -> int:
        return self.data.nbytes

    @property
    def running(self) -> bool:
        return self._worker.runner.accepting

    @property
    def available_resources(self) -> dict[str, float]:
        # It is a copy: set_resources is the way to change them.
        return dict(self._summary("available", self.total_resources))

    @property
    def executed_count(self) -> int:
        return int(self._summary("executed", 0))

    @property
    def all_running_tasks(self) -> set[TaskView]:
        views = map(self.tasks.get, list(self._worker.runner.running))
        return {view for view in views if view}

    @property
    def long_running(self) -> set[TaskView]:
        seceded = self._worker.runner.seceded
        return {view for view in self.all_running_tasks if view.key in seceded}

    @property
    def executing(self) -> set[TaskView]:
        return self.all_running_tasks - self.long_running

    @property
    def executing_count(self) -> int:
        return len(self.executing)

    @property
    def in_flight_tasks_count(self) -> int:
        return len(self.in_flight_tasks)

    @property
    def log(self) -> list[tuple[Any, ...]]:
        return list(self._worker.driver.ask("story") or ())

    def story(self, *keys: Any) -> list[tuple[Any, ...]]:
        wanted = {getattr(key, "key", key) for key in keys}
        return [entry for entry in self.log if entry[0] in wanted]

    def __getattr__(self, name: str) -> Any:
        if name not in _BY_STATUS:
            raise lacking(WorkerState, name)
        return {view for view in self.tasks.values() if view.state == _BY_STATUS[name]}

    def _to_dict(self, *, exclude: Container[str] = ()) -> dict[str, Any]:
        tasks = self.tasks.statuses()
        dump = {
            "address": self.address,
            "nthreads": self.nthreads,
            "running": self.running,
            "log": self.log,
            "tasks": {key: {"key": key, "state": s} for key, s in tasks.items()},
        }
        return {name: part for name, part in dump.items() if name not in exclude}
