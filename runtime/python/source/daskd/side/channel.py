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
        self._unsent = bytearray()

    def receive(self) -> list[Frame]:
        _, count = _START.unpack(self._read(_START.size))
        lengths = struct.unpack(f"<{count}Q", self._read(8 * count))
        read = self._input.read
        frames = [read(n) if n < _LARGE_FRAME else self._read(n) for n in lengths]
        if sum(map(len, frames)) != sum(lengths):
            os._exit(1)
        return frames

    def _read(self, length: int) -> Frame:
        # Arrays can use a writable frame as it is.
        frame = bytearray(length)
        if self._input.readinto(frame) != length:
            os._exit(1)
        return frame

    def send(self, frames: Sequence[Frame]) -> None:
        """Small messages wait for flush: waking daskd costs more than a small graph does."""
        lengths = [len(f) if type(f) is bytes else memoryview(f).nbytes for f in frames]
        self._unsent += struct.pack(f"<{2 + len(frames)}Q", 0, len(frames), *lengths)
        for frame, length in zip(frames, lengths, strict=True):
            if length < _LARGE_FRAME:
                self._unsent += frame
            else:
                self.flush()
                self._write(frame)
        if len(self._unsent) >= _LARGE_FRAME:
            self.flush()

    def flush(self) -> None:
        self._write(self._unsent)
        self._unsent.clear()

    def _write(self, data: Frame) -> None:
        try:
            self._socket.sendall(data)
        except OSError:
            os._exit(1)
