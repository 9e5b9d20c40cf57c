"""`worker.data`: Dask's own spilling, made safe for threads and cheap for small results."""

from __future__ import annotations

import threading
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

from dask.typing import Key
from distributed.sizeof import safe_sizeof

# Dask's buffer spends more on a result than a tiny task takes. Small ones therefore
# stay out of it, up to a share of what it may keep in memory, and are spilled last.
_SMALL = 64 << 10
_SHARE = 0.02
# Memory is measured each time that this share of the ceiling has been added.
_MEASURED = 0.01


class Store(MutableMapping[Key, Any]):
    def __init__(self, buffer: Any, ceiling: float, used: Callable[[], int]) -> None:
        """It spills while the memory that the process has `used` is above the ceiling."""
        #: Each key that it has, in memory or on disk.
        self.sizes: dict[Key, int] = {}
        self.nbytes = 0
        self._buffer = buffer
        self._small: dict[Key, Any] = {}
        self._room = _SHARE * getattr(buffer, "n", 0)
        self._lock = threading.RLock()
        self._ceiling, self._used = ceiling, used
        self._unmeasured = 0

    def put(self, key: Key, value: Any, nbytes: int) -> None:
        with self._lock:
            if key in self.sizes:
                del self[key]
            if nbytes < _SMALL and nbytes < self._room:
                self._small[key] = value
                self._room -= nbytes
            else:
                self._buffer[key] = value
            self.sizes[key] = nbytes
            self.nbytes += nbytes
            self._grow(nbytes)

    def _grow(self, nbytes: int) -> None:
        """Results can come faster than Dask's monitor looks, most of all from the disk."""
        self._unmeasured += nbytes
        if self._unmeasured > self._ceiling * _MEASURED:
            self._unmeasured = 0
            while self._used() > self._ceiling and self.evict() > 0:
                pass

    def __setitem__(self, key: Key, value: Any) -> None:
        self.put(key, value, safe_sizeof(value))

    def __getitem__(self, key: Key) -> Any:
        with self._lock:
            if key in self._small:
                return self._small[key]
            if key not in getattr(self._buffer, "fast", self._buffer):
                self._grow(self.sizes[key])
            return self._buffer[key]

    def __delitem__(self, key: Key) -> None:
        with self._lock:
            nbytes = self.sizes.pop(key)
            self.nbytes -= nbytes
            if key in self._small:
                del self._small[key]
                self._room += nbytes
            elif key in self._buffer:
                del self._buffer[key]

    def __contains__(self, key: object) -> bool:
        return key in self.sizes

    def __iter__(self) -> Iterator[Key]:
        return iter(list(self.sizes))

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def fast(self) -> Mapping[Key, Any]:
        return ChainMap(self._small, self._buffer.fast)

    memory = fast

    def evict(self) -> int:
        with self._lock:
            if self._small and not self._buffer.fast:
                key, value = self._small.popitem()
                self._room += self.sizes[key]
                self._buffer.set_noevict(key, value)
            # A task's thread may have spilled the last since the caller looked.
            return int(self._buffer.evict()) if self._buffer.fast else 0

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._buffer, name)
