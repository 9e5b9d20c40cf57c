"""Dask's framing, on a blocking socket to daskd."""

from __future__ import annotations

import os
import socket
import struct
from collections.abc import Sequence

Frame = bytes | bytearray | memoryview

_START = struct.Struct("<QQ")
_LARGE_FRAME = 1 << 16


class Channel:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._socket = socket.socket(fileno=descriptor)
        self._socket.setblocking(True)
        self._ahead = bytearray(_LARGE_FRAME)
        self._start = self._end = 0
        self._unsent = bytearray()

    def has_read_ahead(self) -> bool:
        return self._start < self._end

    def receive(self) -> list[Frame]:
        _, count = _START.unpack(self._read(_START.size))
        return list(map(self._read, struct.unpack(f"<{count}Q", self._read(8 * count))))

    def _read(self, length: int) -> bytearray:
        """Each frame is writable and its own, so an array can use it as it is."""
        start = self._start
        if (end := start + length) <= self._end:
            self._start = end
            return self._ahead[start:end]
        frame = bytearray(length)
        have = self._end - start
        frame[:have] = self._ahead[start : self._end]
        while have < length:
            try:
                got = self._socket.recvmsg_into((memoryview(frame)[have:], self._ahead))
            except OSError:
                os._exit(1)
            if not got[0]:
                os._exit(1)
            have += got[0]
        self._start, self._end = 0, have - length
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
