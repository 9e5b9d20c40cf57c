"""Compares the protocol of a new release, which is private and has no version, with the one we know."""

from __future__ import annotations

import asyncio
import importlib
import inspect
import pkgutil
from collections.abc import Iterator
from typing import Any

import dask.config
import distributed
from distributed.worker_state_machine import SendMessageToScheduler

from daskd.side import protocol


class _Unreachable(distributed.Scheduler):
    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        """It is made only for its tables of handlers."""


def _arguments(function: Any) -> set[str]:
    return {
        name
        for name, parameter in inspect.signature(function).parameters.items()
        if name not in ("self", "comm")
        and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }


def _news(handlers: dict[str, Any], known: dict[str, str]) -> Iterator[str]:
    """What peers no longer send does no harm."""
    for op, handler in handlers.items():
        if op not in known:
            yield f"{op} is new"
        elif added := _arguments(handler) - set(known[op].split()):
            yield f"{op} has gained {', '.join(sorted(added))}"


async def _changes() -> list[str]:
    scheduler = _Unreachable(host="127.0.0.1", dashboard=False)
    from_workers = {kind.op: kind for kind in SendMessageToScheduler.__subclasses__()}
    changes = [
        *_news(scheduler.handlers, protocol.CALLS),
        *_news(scheduler.stream_handlers, protocol.STREAMED),
        *_news(from_workers, protocol.FROM_WORKERS),
    ]
    for name, known in protocol.RECEIVERS.items():
        takes = _arguments(pkgutil.resolve_name(f"distributed.{name}"))
        if changed := takes ^ set(known.split()):
            changes.append(f"{name} differs in {', '.join(sorted(changed))}")
    return changes


def find_changes(directory: str) -> list[str]:
    """It may also raise, when something that we use is gone."""
    importlib.import_module("daskd.side.server")
    importlib.import_module("daskd.host")
    # The user's settings may add handlers, and preloads must run only once.
    scheduler = "distributed.scheduler"
    with dask.config.set(
        {
            "temporary-directory": directory,
            f"{scheduler}.preload": [],
            f"{scheduler}.preload-argv": [],
        }
    ):
        return asyncio.run(_changes())
