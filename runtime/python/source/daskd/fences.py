"""Waits until a worker has followed all that its stream has told it."""

from __future__ import annotations

import asyncio
from collections import defaultdict, deque
from typing import Any

import distributed

# No task has this key, so asking for it back only has a worker answer.
FENCE = "daskd-fence"


class Fences:
    def __init__(self, scheduler: distributed.Scheduler) -> None:
        self._scheduler = scheduler
        self._unanswered: dict[str, deque[asyncio.Event]] = defaultdict(deque)

    async def catch_up(self, address: str) -> None:
        if address in self._scheduler.workers:
            self._unanswered[address].append(answered := asyncio.Event())
            self._scheduler.worker_send(
                address, {"op": "steal-request", "key": FENCE, "stimulus_id": FENCE}
            )
            await answered.wait()

    def lift(self, address: str) -> None:
        """A worker that leaves will not answer."""
        for answered in self._unanswered.pop(address, ()):
            answered.set()

    def passed(self, worker: str, **_: Any) -> None:
        if unanswered := self._unanswered.get(worker):
            unanswered.popleft().set()
