"""Runs the code that users send to the scheduler: preloads, plugins and functions."""

from __future__ import annotations

import asyncio
import inspect
import logging
import os
import sys
import threading
from collections.abc import Callable
from typing import Any, cast

import dask.config
from distributed.diagnostics.plugin import SchedulerPlugin, _get_plugin_name
from distributed.preloading import process_preloads
from distributed.protocol.pickle import loads
from distributed.worker import run

from daskd.side.standin import StandIn, needs_stock

logger = logging.getLogger("distributed.scheduler")

_UNHEARD_HOOKS = [
    name
    for name, _ in inspect.getmembers(SchedulerPlugin, inspect.isfunction)
    if name not in ("start", "close") and not name.startswith("_")
]


def _overrides(plugin: object, hook: str) -> bool:
    base = getattr(SchedulerPlugin, hook)
    method = getattr(plugin, hook, base)
    return getattr(method, "__func__", method) is not base


class Host:
    def __init__(self, address: str, id: str, directory: str) -> None:
        self._worker_plugins: list[dict[str, Any]] = []
        self._plugins: dict[str, Any] = {}
        self._scheduler = cast(
            Any, StandIn(address, id, directory, self._worker_plugins)
        )
        sys.path.insert(0, directory)
        # It has a thread of its own, so that work which users leave on it goes on.
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._run_loop, name="daskd loop", daemon=True).start()

        self._preloads = process_preloads(
            self._scheduler,
            dask.config.get("distributed.scheduler.preload"),
            dask.config.get("distributed.scheduler.preload-argv"),
            file_dir=directory,
        )
        for preload in self._preloads:
            try:
                self._await(preload.start)
            except NotImplementedError:
                raise
            except Exception:
                # Stock Dask starts all the same.
                logger.exception("Failed to start preload: %s", preload.name)

    def _run_loop(self) -> None:
        try:
            self._loop.run_forever()
        finally:
            # Users' code has called sys.exit or stopped the loop, and its caller would wait for ever.
            os._exit(1)

    def _await(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        async def call() -> Any:
            result = function(*args, **kwargs)
            return await result if inspect.isawaitable(result) else result

        return asyncio.run_coroutine_threadsafe(call(), self._loop).result()

    def take_worker_plugins(self) -> list[dict[str, Any]]:
        taken = self._worker_plugins.copy()
        del self._worker_plugins[: len(taken)]
        return taken

    def run_function(self, **request: Any) -> dict[str, Any]:
        reply: dict[str, Any] = self._await(run, self._scheduler, None, **request)
        if plugins := self.take_worker_plugins():
            reply["worker_plugins"] = plugins
        return reply

    def register_plugin(
        self, plugin: bytes, name: str | None = None, idempotent: bool | None = None
    ) -> dict[str, Any]:
        instance = loads(plugin)
        if hooks := [hook for hook in _UNHEARD_HOOKS if _overrides(instance, hook)]:
            raise needs_stock(f"A scheduler plugin with {', '.join(hooks)}")
        name = name or _get_plugin_name(instance)
        if idempotent and name in self._plugins:
            return {"worker_plugins": [], "skipped": True}
        try:
            self._await(instance.start, self._scheduler)
        finally:
            worker_plugins = self.take_worker_plugins()
        self._plugins[name] = instance
        return {"worker_plugins": worker_plugins}

    def unregister_plugin(self, name: str) -> None:
        if self._plugins.pop(name, None) is None:
            raise ValueError(
                f"Could not find plugin {name!r} among the current scheduler plugins"
            )

    def close(self) -> None:
        for name, plugin in self._plugins.items():
            try:
                self._await(plugin.close)
            except NotImplementedError:
                # It would withdraw its worker plugin, but the scheduler may well outlive this process.
                continue
            except Exception:
                logger.exception("Failed to close plugin: %s", name)
        self._await(self._preloads.teardown)
