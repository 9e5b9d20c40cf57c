"""Dask's Worker, with Go in the place of its state machine and of its stream to the scheduler."""

from __future__ import annotations

import asyncio
import inspect
import logging
import math
import os
import sys
import threading
from collections.abc import Coroutine
from typing import Any

import dask.config
from dask.typing import Key
from dask.utils import key_split, parse_timedelta
from distributed import Status, WorkerPlugin, profile, protocol
from distributed import worker_state_machine as events
from distributed.comm import Comm
from distributed.protocol.serialize import _is_dumpable
from distributed.sizeof import safe_sizeof
from distributed.versions import get_versions

import daskd.worker
from daskd.channel import Frame
from daskd.host import runner, transfer
from daskd.host.driver import Driver, Orders, crash
from daskd.host.state import State
from daskd.host.store import Store
from daskd.host.tasks import needs_stock

logger = logging.getLogger("distributed.worker")

_CALLERS = (runner.__file__, os.path.join("distributed", "worker.py"))


def _watches(plugin: object) -> bool:
    hook = getattr(plugin, "transition", WorkerPlugin.transition)
    return getattr(hook, "__func__", hook) is not WorkerPlugin.transition


class Worker(daskd.worker.Worker):
    state: State  # type: ignore[assignment]

    def __init__(self, driver: Driver, *args: Any, **settings: Any) -> None:
        self.driver = driver
        #: The plugins that have a transition hook.
        self.watchers: dict[str, Any] = {}
        self.registered = self._has_plugins = False
        super().__init__(*args, **settings)
        memory = self.memory_manager
        ceiling = (memory.memory_limit or 0) * (memory.memory_spill_fraction or 0)
        data = memory.data = Store(
            memory.data, ceiling or math.inf, self.monitor.get_process_memory
        )
        self.state = State(self, self.state, data)  # type: ignore[arg-type]
        self.runner = runner.Runner(self, driver)
        # It gathers figures for stock Dask's scheduler, and fails if nothing takes them.
        self.extensions.pop("spans", None)
        del self.periodic_callbacks["keep-alive"]
        del self.periodic_callbacks["find-missing"]
        driver.listen(self._obey)

    async def _register_with_scheduler(self) -> None:
        self._require_room()
        state, config = self.state, dask.config.get("distributed")
        self.contact_address = self.contact_address or self.address
        registration = {
            "op": "register-worker",
            "reply": False,
            "address": self.contact_address,
            "status": self.status.name,
            "name": self.name,
            "nthreads": state.nthreads,
            "resources": state.total_resources,
            "memory_limit": self.memory_manager.memory_limit,
            "local_directory": self.local_directory,
            "services": self.service_ports,
            "nanny": self.nanny,
            "versions": get_versions(),
            "metrics": await self.get_metrics(),
            "extra": await self.get_startup_information(),
        }
        timeouts = config["comm"]["timeouts"]
        settings = {
            "connect_timeout": parse_timedelta(timeouts["connect"]),
            "tcp_timeout": parse_timedelta(timeouts["tcp"]),
            "most_fetches": state.transfer_incoming_count_limit,
            "fetch_bytes": state.transfer_message_bytes_limit,
            "fetching_bytes": state.transfer_incoming_bytes_limit,
            "log_length": min(self.transfer_incoming_log.maxlen or 0, 100_000),
        }
        while (
            reply := self.driver.ask(
                "register", registration=registration, settings=settings
            )
        )["status"] == "uncaught-error":
            logger.info("Waiting to connect: %s", reply["exception_text"])
            await asyncio.sleep(0.5)
        if reply["status"] != "OK":
            raise ValueError(f"The scheduler refused this worker: {reply['message']}")
        self.registered = True
        self._watch()
        logger.info("        Registered to: %26s", self.scheduler.address)
        self.status = Status.running
        plugins = reply["worker-plugins"].items()
        await asyncio.gather(*(self.plugin_add(p, name=name) for name, p in plugins))
        self._pulse(reply["heartbeat-interval"], self.latency, 0)
        self._has_plugins = True
        self._follow_status()
        await self.heartbeat()

    def _obey(self, orders: Orders, frames: list[Frame]) -> None:
        """runtime/worker/outbox.go writes these."""
        queue = self.runner.queue
        for order in orders:
            word = order[0]
            if word == "run":
                _, number, key, pickled, needs, actor, first, middle, end = order
                payloads = frames[first:middle], frames[middle:end]
                queue.append((number, key, pickled, needs, actor, *payloads))
            elif word == "drop":
                self._drop(order[1])
            elif word == "fetch":
                self.spawn(transfer.fetch(self, *order[1:]))
            elif word == "recall":
                self.runner.give_back()
                self.driver.tell("recalled")
            elif word == "moved":
                _, key, start, finish, first, end = order
                self.state.tasks.move(key, start, finish, frames[first:end])
            elif word == "noted":
                self.state.given.subtract(order[1])
            elif word == "pulse":
                self._pulse(*order[1:])
            else:
                self._follow(**protocol.loads(frames[order[1] : order[2]]))
        if queue:
            self.runner.wake()

    def _drop(self, key: Key) -> None:
        state = self.state
        if key in state.given:
            if state.given[key]:
                return  # it is meant for an earlier copy
            del state.given[key]
        if key in state.data.sizes:
            del state.data[key]
        if state.actors:
            state.actors.pop(key, None)
        if state.tasks.metadata:
            state.tasks.metadata.pop(key, None)

    def _follow(self, op: str, **arguments: Any) -> None:
        if op not in self.stream_handlers:
            return  # its plugin has been removed, as happens while closing
        if inspect.iscoroutine(result := self.stream_handlers[op](**arguments)):
            self.loop.add_callback(lambda: result)

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Dask cancels these as it closes."""

        async def or_crash() -> None:
            try:
                await work
            except Exception:
                crash()

        task: asyncio.Task[Any] = asyncio.create_task(or_crash())
        self._async_instructions.add(task)
        task.add_done_callback(self._async_instructions.discard)

    def is_on_loop(self) -> bool:
        return bool(self.thread_id == threading.get_ident())

    def handle_stimulus(self, *stimuli: events.StateMachineEvent) -> None:
        """Dask's own code still raises a few. Those of pausing and of a peer's leaving need nothing more."""
        for event in stimuli:
            if isinstance(event, events.SecedeEvent):
                self.runner.secede(event.key)
            elif not isinstance(
                event,
                events.PauseEvent | events.UnpauseEvent | events.RemoveWorkerEvent,
            ):
                raise needs_stock(type(event).__name__)

    def batched_send(self, msg: dict[str, Any]) -> None:
        if self.registered:
            self.driver.tell("tell", msg)

    def log_event(self, topic: Any, msg: Any) -> None:
        """It does not go by the event loop, where its task's result would overtake it."""
        if not _is_dumpable(msg):
            raise TypeError(
                f"Message must be msgpack serializable. Got {type(msg)=} instead."
            )
        self.batched_send({"op": "log-event", "topic": topic, "msg": msg})

    def _send_worker_status_change(self, stimulus_id: str) -> None:
        super()._send_worker_status_change(stimulus_id)
        if self._has_plugins:
            self._follow_status()

    def _follow_status(self) -> None:
        self.runner.accepting = self.status == Status.running
        self.driver.tell("running", self.runner.accepting)
        self.runner.wake()

    async def heartbeat(self) -> None:
        self.driver.tell("metrics", await self.get_metrics())

    def _pulse(self, interval: float, latency: float, delay: float) -> None:
        self.periodic_callbacks["heartbeat"].callback_time = interval * 1000
        self._update_latency(latency)
        self.scheduler_delay = delay

    async def get_data(
        self, comm: Comm, keys: Any, who: Any = None, serializers: Any = None
    ) -> Any:
        sender: Any = transfer.PlainSender(comm)
        return await super().get_data(sender, keys, who, serializers)

    def update_data(
        self, data: dict[Key, object], stimulus_id: str | None = None
    ) -> dict[str, Any]:
        sizes = {}
        try:
            for key, value in data.items():
                self.state.data.put(key, value, nbytes := safe_sizeof(value))
                sizes[key] = nbytes
        finally:
            self._claim(sizes)
        return {"nbytes": sizes, "status": "OK"}

    async def gather(self, who_has: dict[Key, list[str]]) -> dict[Key, object]:
        """Dask fetches no key that is here, though an order to drop it may be unread."""
        sizes = self.state.data.sizes
        self._claim({key: sizes[key] for key in who_has if key in sizes})
        return await super().gather(who_has)

    def _claim(self, sizes: dict[Key, int]) -> None:
        self.state.given.update(sizes.keys())
        self.driver.ask("stored", sizes=sizes)

    async def set_resources(self, **resources: float) -> None:
        totals = self.state.total_resources
        totals.update(resources)
        self.driver.ask("resources", totals=totals)
        await self.scheduler.set_resources(
            resources=totals, worker=self.contact_address
        )

    async def plugin_add(
        self, plugin: Any, name: str | None = None, catch_errors: bool = True
    ) -> Any:
        try:
            return await super().plugin_add(plugin, name, catch_errors)
        finally:
            self._watch()

    async def plugin_remove(self, name: str) -> Any:
        self._watch(without=name)
        return await super().plugin_remove(name)

    def _watch(self, without: str | None = None) -> None:
        self.watchers = {
            name: plugin
            for name, plugin in self.plugins.items()
            if name != without and _watches(plugin)
        }
        self.driver.ask("watch", on=bool(self.watchers))
        if not self.watchers:
            self.state.tasks.forget_idle()

    def trigger_profile(self) -> None:
        """As Dask's, but its stacks begin below the runner."""
        if not self.active_threads:
            return
        with self.active_threads_lock:
            frames = sys._current_frames()
            active = [(frames[t], key) for t, key in self.active_threads.items()]
        # It has this frame too, and that cycle would keep the tasks' inputs.
        del frames
        for frame, key in active:
            if not frame.f_code.co_filename.endswith(_CALLERS):
                for tree in self.profile_recent, self.profile_keys[key_split(key)]:
                    profile.process(frame, frame, tree, stop=_CALLERS)  # type: ignore[arg-type]
