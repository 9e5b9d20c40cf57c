"""Copies a draining worker's data to those that stay."""

from __future__ import annotations

import asyncio
import heapq
import logging
from collections import Counter, defaultdict
from collections.abc import Callable

from dask.typing import Key
from distributed.scheduler import TaskState, WorkerState

from daskd.scheduler import Scheduler

logger = logging.getLogger("distributed.daskd")

# What one worker sends at a time, so that those who take it can spill in between.
BATCH_BYTES = 256 * 2**20
BATCH_KEYS = 10_000
# Each taker costs a connection, so a batch has one for this many bytes.
TAKER_BYTES = BATCH_BYTES // 32
RETRY_SECONDS = 1
# A key that fails this often on its own cannot be pickled or unpickled.
HOPELESS_AFTER = 2


def last_copies(scheduler: Scheduler, ws: WorkerState) -> list[TaskState]:
    """What would be lost if this worker went, with all others that drain."""
    return [
        ts
        for ts in ws.has_what
        if all(other is ws or other in scheduler.draining for other in ts.who_has or ())
    ]


class Mover:
    def __init__(
        self,
        scheduler: Scheduler,
        ws: WorkerState,
        promised: Counter[str],
        batch_done: Callable[[], None],
    ) -> None:
        """All movers share `promised`: the bytes that each taker is about to get."""
        self._scheduler, self._ws, self._batch_done = scheduler, ws, batch_done
        self._promised = promised
        self._batch: asyncio.Task[None] | None = None
        self._failures: Counter[Key] = Counter()
        self._cut_off: set[str] = set()

    def advance(self, forced: bool) -> tuple[bool, bool]:
        """Start a batch if none runs. Say whether last copies are left that can move, and that cannot."""
        if self._batch is not None:
            return True, False
        ws = self._ws
        left = [ts for ts in last_copies(self._scheduler, ws) if not ts.actor]
        movable = [ts for ts in left if self._failures[ts.key] < HOPELESS_AFTER]
        # Dask would drop the new copy of an input that is still in use here.
        free = [
            ts for ts in movable if forced or ws.processing.isdisjoint(ts.waiters or ())
        ]
        if free and self._scheduler.running:
            # If time runs out, what is left should be what can be computed again.
            free.sort(key=lambda ts: ts.run_spec is not None)
            self._batch = asyncio.create_task(self._move(free[:BATCH_KEYS]))
        return bool(movable), len(movable) < len(left)

    async def _move(self, tasks: list[TaskState]) -> None:
        try:
            shares, sizes = self._share_out(tasks)
            self._promised.update(sizes)
            moved = await asyncio.gather(
                *(self._deliver(to, keys, sizes[to]) for to, keys in shares.items())
            )
            if not all(moved):
                await asyncio.sleep(RETRY_SECONDS)
        finally:
            self._batch = None
            self._batch_done()

    async def _deliver(self, taker: str, keys: list[Key], size: int) -> bool:
        try:
            return await self._copy(taker, keys)
        finally:
            self._promised[taker] -= size
            if not self._promised[taker]:
                del self._promised[taker]

    async def _copy(self, taker: str, keys: list[Key]) -> bool:
        """One bad key fails all that travel with it, so halve a batch until it is alone."""
        s = self._scheduler
        try:
            holders = {key: [self._ws.address] for key in keys}
            failed = list(await s.gather_on_worker(taker, holders))
        except Exception:
            failed = keys
        # One that was released on its way is no failure.
        failed = [key for key in failed if s.tasks.get(key) in self._ws.has_what]
        if not failed or taker not in s.workers or self._ws not in s.draining:
            return not failed
        if not await self._is_reached_by(taker):
            return False
        if len(keys) == 1:
            self._failures[keys[0]] += 1
            logger.warning("%r cannot be moved from %s", keys[0], self._ws.name)
            return False
        half = len(failed) // 2
        return all(
            [
                await self._copy(taker, part)
                for part in (failed[:half], failed[half:])
                if part
            ]
        )

    async def _is_reached_by(self, taker: str) -> bool:
        """Dask reports a broken route as failed keys, but they are not to blame for it."""
        try:
            await self._scheduler.rpc(taker).daskd_reach(address=self._ws.address)
        except Exception as error:
            logger.warning("%s cannot reach %s: %r", taker, self._ws.name, error)
            self._cut_off.add(taker)
            return False
        return True

    def _share_out(
        self, tasks: list[TaskState]
    ) -> tuple[dict[str, list[Key]], Counter[str]]:
        """Give each key of one batch to the worker that then has most room."""
        takers = [w for w in self._scheduler.running if w.address not in self._cut_off]
        if not takers:
            self._cut_off.clear()
            takers = list(self._scheduler.running)
        size = min(BATCH_BYTES, sum(ts.get_nbytes() for ts in tasks))
        by_room = heapq.nsmallest(
            1 + size // TAKER_BYTES,
            (
                (w.nbytes + self._promised[w.address] - w.memory_limit, w.address)
                for w in takers
            ),
        )
        shares: dict[str, list[Key]] = defaultdict(list)
        sizes: Counter[str] = Counter()
        total = 0
        for ts in tasks:
            if not by_room or total > BATCH_BYTES:
                break
            fullness, address = by_room[0]
            heapq.heapreplace(by_room, (fullness + ts.get_nbytes(), address))
            shares[address].append(ts.key)
            sizes[address] += ts.get_nbytes()
            total += ts.get_nbytes()
        return shares, sizes
