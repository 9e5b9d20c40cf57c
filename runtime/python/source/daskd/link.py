"""The socket to the daskd that runs this process: one JSON object a line."""

from __future__ import annotations

import asyncio
import json
import os
import socket
import threading
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

LINK_DESCRIPTOR = 3


class Link:
    def __init__(self) -> None:
        os.set_inheritable(LINK_DESCRIPTOR, False)
        self._socket = socket.socket(fileno=LINK_DESCRIPTOR)
        self._socket.setblocking(True)
        self._lines = self._socket.makefile("rb")
        self._sending = threading.Lock()

    def send(self, op: str, **fields: Any) -> None:
        line = json.dumps({"op": op, **fields}, allow_nan=False).encode() + b"\n"
        try:
            with self._sending:
                self._socket.sendall(line)
        except OSError:
            self._orphaned()

    def receive(self) -> dict[str, Any]:
        try:
            line = self._lines.readline()
        except OSError:
            self._orphaned()
        if not line.endswith(b"\n"):
            self._orphaned()
        message: dict[str, Any] = json.loads(line)
        return message

    def receive_descriptors(self, count: int) -> list[int]:
        """Only for an answer to a message: `receive` reads ahead, and would drop them."""
        _, descriptors, _, _ = socket.recv_fds(self._socket, 1, count)
        if len(descriptors) != count:
            self._orphaned()
        return descriptors

    def fail(self, code: str, message: str, mend: str = "") -> NoReturn:
        """End the process with a problem that daskd passes on to the user."""
        self.send("failed", problem={"code": code, "message": message, "mend": mend})
        os._exit(1)

    def serve(self, handlers: Mapping[str, Callable[..., object]]) -> None:
        """Run each later message's handler in the current event loop."""
        loop = asyncio.get_running_loop()

        def handle(message: dict[str, Any]) -> None:
            handlers[message.pop("op")](**message)

        def read() -> None:
            while True:
                loop.call_soon_threadsafe(handle, self.receive())

        # A thread notices that daskd is gone even while the loop is blocked.
        threading.Thread(target=read, name="daskd link", daemon=True).start()

    @staticmethod
    def _orphaned() -> NoReturn:
        os._exit(1)
