"""Scatters are work too, though the scheduler keeps no task for them until they end."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from time import monotonic

from distributed.scheduler import WorkerState

# A client that scatters directly asks for workers ten times a second until there are some.
POLL_SECONDS = 1
# It then says nothing until it is done, and nothing at all if it fails.
DIRECT_SECONDS = 60


class Scatters:
    def __init__(self) -> None:
        #: How many calls of each client wait for a first worker.
        self.waiting_clients: Counter[str] = Counter()
        self._relayed: Counter[WorkerState] = Counter()
        self._direct: deque[tuple[float, set[WorkerState]]] = deque()
        self._polled_until = 0.0

    @contextmanager
    def waiting_for_worker(self, client: str) -> Iterator[None]:
        self.waiting_clients += Counter([client])
        try:
            yield
        finally:
            self.waiting_clients -= Counter([client])

    @contextmanager
    def relaying(self, workers: Collection[WorkerState]) -> Iterator[None]:
        targets = Counter(workers)
        self._relayed += targets
        try:
            yield
        finally:
            self._relayed -= targets

    def begin_direct(self, workers: Collection[WorkerState]) -> None:
        if workers:
            self._direct.append((monotonic() + DIRECT_SECONDS, set(workers)))
        else:
            self._polled_until = monotonic() + POLL_SECONDS

    def end_direct(self) -> None:
        if self._direct:
            self._direct.popleft()

    def waiting(self) -> int:
        return self.waiting_clients.total() + (monotonic() < self._polled_until)

    def targets(self) -> set[WorkerState]:
        """The workers that data may be on its way to."""
        while self._direct and self._direct[0][0] < monotonic():
            self._direct.popleft()
        return set(self._relayed).union(*(workers for _, workers in self._direct))
