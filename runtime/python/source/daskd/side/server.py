"""Answers daskd's requests, one at a time."""

from __future__ import annotations

import asyncio
import gc
import logging
import os
from collections.abc import Callable
from typing import Any

import msgpack  # type: ignore[import-untyped]
from distributed import cluster_dump, profile, protocol, versions
from distributed.core import error_message

from daskd.channel import Channel, Frame
from daskd.link import LINK_DESCRIPTOR
from daskd.side import progress, settings, shuffle
from daskd.side.graph import expand, is_undeserializable
from daskd.side.host import Host
from daskd.side.reply import send_graph

logger = logging.getLogger("distributed.scheduler")

# How Go begins the one request that is not a call.
_EXPAND = b"\x92\xa6expand"


class Server:
    def __init__(self, start: dict[str, Any]) -> None:
        self._channel = Channel(os.dup(LINK_DESCRIPTOR))
        self._settings = settings.read(start["configured"] or [])
        self._host = Host(start["address"], start["id"], start["directory"])
        self._handlers: dict[str, Callable[..., object]] = {
            "hello": self._hello,
            "close": self._host.close,
            "run_function": self._host.run_function,
            "register_scheduler_plugin": self._host.register_plugin,
            "unregister_scheduler_plugin": self._host.unregister_plugin,
            "lay_out_shuffle": shuffle.lay_out,
            "read_progress_bar": progress.read_bar,
            "merge_profiles": lambda profiles: profile.merge(*profiles),
            "dump_cluster_state_to_url": _write_dump,
            "versions": versions.get_versions,
            "version_warning": _version_warning,
        }

    def _hello(self) -> dict[str, Any]:
        return {
            **self._settings,
            "report": versions.get_versions(),
            "shuffle_plugin": shuffle.pickled_plugin(),
            "worker_plugins": self._host.take_worker_plugins(),
        }

    def serve(self) -> None:
        while True:
            frames = self._channel.receive()
            if frames[0][: len(_EXPAND)] == _EXPAND:
                self._expand_all(frames)
            else:
                self._channel.send(self._call(frames))
            self._channel.flush()
            frames.clear()

    def _call(self, frames: list[Frame]) -> list[Frame]:
        try:
            request = protocol.loads(frames)
            handler = self._handlers[request.pop("op")]
            serializers = request.pop("serializers", None)
            for envelope in ("reply", "close"):
                request.pop(envelope, None)
            return protocol.dumps(handler(**request), serializers=serializers)
        except Exception as error:
            logger.exception("A call failed")
            return protocol.dumps(error_message(error, status="uncaught-error"))

    def _expand_all(self, frames: list[Frame]) -> None:
        """The request counts the frames of each update-graph message that follows it."""
        _, counts = msgpack.unpackb(frames.pop(0))
        # Expanding makes many objects and few cycles, and collecting would double its cost.
        gc.disable()
        for count in counts:
            message = frames[:count]
            del frames[:count]
            try:
                send_graph(self._channel, expand(message))
            except Exception as error:
                logger.exception("A graph could not be expanded")
                status = "undeserializable" if is_undeserializable(error) else "error"
                self._channel.send(protocol.dumps(error_message(error, status=status)))
        gc.enable()


def _version_warning(workers: dict[str, Any], source: Any, name: str) -> object:
    return versions.error_message(versions.get_versions(), workers, source, name)


def _write_dump(state: Any, exclude: object, url: str, **options: Any) -> None:
    """Go has already left out what is excluded."""

    async def get_state() -> Any:
        return state

    asyncio.run(cluster_dump.write_state(get_state, url, **options))
