"""`worker.state.tasks`, made on demand from what the host has and what Go knows."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from dask.typing import Key
from dask.utils import key_split
from distributed import protocol
from distributed.worker_state_machine import TaskState

from daskd.channel import Frame

if TYPE_CHECKING:
    from daskd.host.worker import Worker

logger = logging.getLogger("distributed.worker")

_RUNNING = ("executing", "long-running")
# Word of these may cross a run's end.
_OF_RUNS = ("cancelled", "long-running", "rescheduled", "memory", "error")
_ENDS = ("memory", "error")


def needs_stock(what: str) -> NotImplementedError:
    return NotImplementedError(
        f'{what} needs Dask\'s own worker; set engine = "python" on the dask_cluster'
    )


def lacking(owner: type, name: str) -> Exception:
    """The error for an attribute that is not kept."""
    if name.startswith("_") or not hasattr(owner, name):
        return AttributeError(f"{owner.__name__!r} object has no attribute {name!r}")
    return needs_stock(f"{owner.__name__}.{name}")


class TaskView:
    """Stands for a TaskState."""

    exception = traceback = None
    exception_text = traceback_text = ""
    span_id = None
    # Only a task that Dask's own `execute` runs has these.
    run_spec: Any
    startstops: list[dict[str, Any]]

    def __init__(self, worker: Worker, key: Key, state: str) -> None:
        self._worker, self.key = worker, key
        #: Its state when it was made, or at its last transition.
        self.known_state = state
        #: Go's description of it, unread, from its last transition.
        self._frames: list[Frame] = []

    @property
    def state(self) -> str:
        """A running task may watch for its own cancellation, of which only Go hears."""
        worker = self._worker
        if self.known_state in _RUNNING and not worker.watchers:
            facts = worker.driver.ask("task", key=self.key) or {}
            if facts.get("state") == "cancelled":
                return "cancelled"
        return self.known_state

    @property
    def metadata(self) -> dict[str, Any]:
        return self._worker.state.tasks.metadata.setdefault(self.key, {})

    @property
    def prefix(self) -> str:
        return str(key_split(self.key))

    @property
    def nbytes(self) -> int | None:
        return self._worker.state.data.sizes.get(self.key)

    def get_nbytes(self) -> int:
        return self.nbytes or 0

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise lacking(TaskState, name)
        state = self._worker.state
        run = self._worker.runner.running.get(self.key)
        if name == "type" and self.key in state.actors:
            return type(state.actors[self.key])
        if name == "type":
            return type(state.data[self.key]) if self.key in state.data else None
        if run and name == "run_id":
            return run[0]
        if run and name == "dependencies":
            return {TaskView(self._worker, key, "memory") for key in run[3]}
        if run and name == "annotations":
            self.annotations = protocol.loads(run[6]) if run[6] else {}
            return self.annotations
        if self._frames:
            facts = protocol.loads(self._frames)
        else:
            facts = self._worker.driver.ask("task", key=self.key) or {}
        if name not in facts:
            raise lacking(TaskState, name)
        if name == "dependencies":
            inputs = (state.tasks.get(key) for key in facts[name])
            return {view for view in inputs if view}
        return facts[name]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TaskView) and other.key == self.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return f"<TaskState {self.key!r} {self.state}>"


class Tasks(Mapping[Key, TaskView]):
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        #: Those that are kept: of running tasks that were looked at, or of all while a plugin watches.
        self.views: dict[Key, TaskView] = {}
        self.metadata: dict[Key, dict[str, Any]] = {}

    def __getitem__(self, key: Key) -> TaskView:
        worker = self._worker
        if view := self.views.get(key):
            return view
        with worker.runner.lock:
            if key in worker.runner.running:
                state = _RUNNING[key in worker.runner.seceded]
                return self.views.setdefault(key, TaskView(worker, key, state))
        if key in worker.state.data or key in worker.state.actors:
            return TaskView(worker, key, "memory")
        if not (facts := worker.driver.ask("task", key=key)):
            raise KeyError(key)
        return TaskView(worker, key, self._correct(key, facts["state"]))

    def _correct(self, key: Key, state: str) -> str:
        """Go counts a run as executing from when it hands it over until it hears of its end."""
        if state != "executing" or key in self._worker.runner.running:
            return state
        return "memory" if key in self._worker.state.data else "ready"

    def statuses(self) -> dict[Key, str]:
        known = self._worker.driver.ask("tasks") or {}
        return {key: self._correct(key, state) for key, state in known.items()}

    def __iter__(self) -> Iterator[Key]:
        return iter(self.statuses())

    def __len__(self) -> int:
        return len(self.statuses())

    def items(self) -> Any:
        """A snapshot, since tasks come and go meanwhile."""
        return {
            key: self.views.get(key) or TaskView(self._worker, key, state)
            for key, state in self.statuses().items()
        }.items()

    def values(self) -> Any:
        return [view for _, view in self.items()]

    def move(self, key: Key, start: str, finish: str, frames: list[Frame]) -> None:
        """Take one of Go's transitions. Plugins have heard of a run's end before Go does."""
        if not self._worker.watchers:
            return
        view = self.views.setdefault(key, TaskView(self._worker, key, start))
        if finish in ("waiting", "executing"):
            view._frames = frames
        if finish == "forgotten":
            del self.views[key]
            self.metadata.pop(key, None)
        is_stale = view.known_state != start and finish in _OF_RUNS
        if view.known_state != finish and not is_stale:
            self.notify(view, finish)

    def conclude(self, key: Key, outcome: str, facts: Mapping[str, Any]) -> None:
        """Plugins may still add metadata, so they hear of a run's end first."""
        if view := self.views.get(key):
            vars(view).update(facts)
            if (
                view.known_state in (*_RUNNING, "cancelled")
                and self._worker.is_on_loop()
            ):
                self.notify(view, outcome)

    def forget_idle(self) -> None:
        runner = self._worker.runner
        with runner.lock:
            self.views = {k: v for k, v in self.views.items() if k in runner.running}

    def notify(self, view: TaskView, finish: str) -> None:
        """Dask gives its hooks the state that was asked for, which is not always the one reached."""
        start, told = view.known_state, finish
        if finish == "cancelled":
            told = "released"
        elif finish == "constrained":
            self._call_hooks(view.key, start, "ready")
        elif finish == "rescheduled" or (start == "cancelled" and finish in _ENDS):
            finish = "released"
        view.known_state = finish
        self._call_hooks(view.key, start, told)

    def _call_hooks(self, key: Key, start: str, finish: str) -> None:
        for name, plugin in self._worker.watchers.items():
            try:
                plugin.transition(key, start, finish)
            except Exception:
                logger.info("Plugin '%s' failed with exception", name, exc_info=True)
