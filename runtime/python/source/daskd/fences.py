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
        self._stock_steal_response = scheduler.stream_handlers.get("steal-response")
        scheduler.stream_handlers["steal-response"] = self._steal_response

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

    def _steal_response(self, **response: Any) -> None:
        if response["stimulus_id"] != FENCE:
            if self._stock_steal_response:
                self._stock_steal_response(**response)
        elif unanswered := self._unanswered.get(response["worker"]):
            unanswered.popleft().set()
