"""Spilling that outlasts a full disk."""

from __future__ import annotations

import contextlib
import math
import os
from typing import Any

import distributed.spill
import distributed.worker_memory
from dask.typing import Key


class SpillFiles(distributed.spill.AnyKeyFile):
    """Dask forgets a file that it could not finish, which then keeps the disk full."""

    def _safe_key(self, key: Key) -> str:
        # Each attempt has a new name, and a worker makes one attempt at a time.
        self._latest = super()._safe_key(key)
        return self._latest

    def __setitem__(self, key: Any, value: Any) -> None:
        self._latest = ""
        try:
            super().__setitem__(key, value)
        except OSError:
            with contextlib.suppress(OSError):
                os.remove(os.path.join(self.directory, self._latest))
            raise


class SpillBuffer(distributed.spill.SpillBuffer):
    def slow_to_fast(self, key: Key) -> object:
        """Dask fails a read, and so a task, if it cannot spill something else to make room."""
        offset, self.fast.offset = self.fast.offset, -math.inf
        try:
            value = super().slow_to_fast(key)
        finally:
            self.fast.offset = offset
        with (
            contextlib.suppress(distributed.spill.HandledError),
            self._handle_errors(None),
        ):
            self.evict_until_below_target()
        return value


def mend_spilling() -> None:
    distributed.spill.AnyKeyFile = SpillFiles  # type: ignore[misc]
    distributed.worker_memory.SpillBuffer = SpillBuffer  # type: ignore[misc]
