"""Dask's framing, on the blocking socket to daskd."""

from __future__ import annotations

import os
import socket
import struct
from collections.abc import Sequence

from daskd.link import LINK_DESCRIPTOR

Frame = bytes | bytearray | memoryview

_START = struct.Struct("<QQ")
_LARGE_FRAME = 1 << 16


class Channel:
    def __init__(self) -> None:
        self._socket = socket.socket(fileno=os.dup(LINK_DESCRIPTOR))
        self._socket.setblocking(True)
        self._input = self._socket.makefile("rb", _LARGE_FRAME)

    def receive(self) -> list[Frame]:
        _, count = _START.unpack(self._read(_START.size))
        return list(map(self._read, struct.unpack(f"<{count}Q", self._read(8 * count))))

    def _read(self, length: int) -> Frame:
        # Arrays can use a writable frame as it is.
        frame = bytearray(length)
        if self._input.readinto(frame) < length:
            os._exit(1)
        return frame

    def send(self, frames: Sequence[Frame]) -> None:
        lengths = [memoryview(frame).nbytes for frame in frames]
        small: list[Frame] = [
            struct.pack(f"<{2 + len(frames)}Q", 0, len(frames), *lengths)
        ]
        try:
            for frame, length in zip(frames, lengths, strict=True):
                if length < _LARGE_FRAME:
                    small.append(frame)
                else:
                    self._socket.sendall(b"".join(small))
                    self._socket.sendall(frame)
                    small.clear()
            if small:
                self._socket.sendall(b"".join(small))
        except OSError:
            os._exit(1)
