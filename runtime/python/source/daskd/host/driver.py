"""The sockets to the Go side of the worker. Any thread may post and ask."""

from __future__ import annotations

import asyncio
import os
import threading
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

import msgpack  # type: ignore[import-untyped]
from distributed import protocol

from daskd.channel import Channel, Frame

Orders = tuple[tuple[Any, ...], ...]


def crash(code: int = 1) -> NoReturn:
    """After a fault that lost news, the scheduler would wait for that for ever."""
    traceback.print_exc()
    os._exit(code)


class Driver:
    def __init__(self, orders: int, questions: int) -> None:
        self._descriptor = orders
        self._orders, self._questions = Channel(orders), Channel(questions)
        self._telling, self._asking = threading.Lock(), threading.Lock()
        self._news: list[tuple[Any, ...]] = []
        #: News waits here until a flush.
        self.post = self._news.append
        self._packer = msgpack.Packer()
        self._pid = os.getpid()

    def listen(self, obey: Callable[[Orders, list[Frame]], None]) -> None:
        """Orders are taken on the event loop, so code there never sees a result vanish."""

        def read() -> None:
            try:
                while True:
                    frames = self._orders.receive()
                    orders = msgpack.unpackb(
                        frames[0], use_list=False, strict_map_key=False
                    )
                    obey(orders, frames)
                    if not self._orders.has_read_ahead():
                        return
            except Exception:
                crash()

        asyncio.get_running_loop().add_reader(self._descriptor, read)

    def tell(self, *news: Any) -> None:
        self.post(news)
        self.flush()

    def flush(self) -> None:
        if os.getpid() != self._pid:
            # A process that a task has forked would repeat its parent's news.
            self._news.clear()
        # It never waits for the lock: a `__del__` that prints may have interrupted its holder.
        while self._news and self._telling.acquire(blocking=False):
            try:
                count = len(self._news)
                self._orders.send(self._encode(self._news[:count]))
                del self._news[:count]
                self._orders.flush()
            except Exception:
                crash()
            finally:
                self._telling.release()

    def _encode(self, news: list[tuple[Any, ...]]) -> list[Frame]:
        # Dask makes a packer each time, whose buffer is mapped and unmapped at more cost than a task.
        try:
            return [self._packer.pack(news)]
        except TypeError:
            return protocol.dumps(news)

    def ask(self, op: str, **question: Any) -> Any:
        """It blocks, but only `register` waits for anything. Until that, the answer is None."""
        if os.getpid() != self._pid:
            raise RuntimeError("A process that a task has forked is not the worker")
        frames = protocol.dumps({"op": op, **question})
        with self._asking:
            self._questions.send(frames)
            self._questions.flush()
            frames = self._questions.receive()
        return protocol.loads(frames)
