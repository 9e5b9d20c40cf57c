"""Moves results between workers, over Dask's own connections and with its serialisers."""

from __future__ import annotations

import logging
import traceback
from typing import TYPE_CHECKING, Any

from dask.typing import Key
from distributed.comm import Comm
from distributed.metrics import time
from distributed.worker import get_data_from_worker

from daskd.host.outcomes import explain

if TYPE_CHECKING:
    from daskd.host.worker import Worker

logger = logging.getLogger("distributed.worker")

# Only a larger transfer says something about bandwidth.
_MEASURABLE = 1_000_000
_READERS = ("distributed.protocol", "distributed.spill")


def _is_plain(value: Any) -> bool:
    kind = type(value)
    if kind is int:
        return bool(-(2**63) <= value < 2**63)
    if kind is str:
        return len(value) < 1000 and bool(value.isascii())
    return kind is float or kind is bool or value is None


class PlainSender:
    """A comm that leaves numbers and short texts to msgpack, at a twentieth of a pickle's cost."""

    def __init__(self, comm: Comm) -> None:
        self._comm = comm

    async def write(self, message: dict[str, Any], **options: Any) -> Any:
        data = message["data"]
        for key, wrapped in data.items():
            if _is_plain(wrapped.data):
                data[key] = wrapped.data
        return await self._comm.write(message, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._comm, name)


def _is_the_networks(error: Exception) -> bool:
    """Unpickling, and the peer's reading from its disk, may raise an OSError too."""
    frames = traceback.walk_tb(error.__traceback__)
    return isinstance(error, OSError) and not any(
        frame.f_globals.get("__name__", "").startswith(_READERS) for frame, _ in frames
    )


async def fetch(worker: Worker, peer: str, sizes: dict[Key, int]) -> None:
    state, total = worker.state, sum(sizes.values())
    state.transfer_incoming_count_total += 1
    state.transfer_incoming_count += 1
    state.transfer_incoming_bytes += total
    try:
        news = await _receive(worker, peer, sizes)
    except Exception as error:
        if _is_the_networks(error):
            logger.warning("Could not fetch results from %s: %r", peer, error)
            news = "unreachable", peer
        else:
            logger.exception("Could not read results from %s", peer)
            news = "unreadable", peer, explain(error)
    finally:
        state.transfer_incoming_count -= 1
        state.transfer_incoming_bytes -= total
    worker.driver.tell(*news)


async def _receive(worker: Worker, peer: str, sizes: dict[Key, int]) -> tuple[Any, ...]:
    start = time() + worker.scheduler_delay
    reply: Any = await get_data_from_worker(
        worker.rpc, list(sizes), peer, who=worker.address
    )
    stop = time() + worker.scheduler_delay
    if reply["status"] == "busy":
        return "busy", peer
    received = {key: sizes[key] for key in reply["data"]}
    for key, nbytes in received.items():
        value = reply["data"].pop(key)
        if key not in worker.state.given:
            worker.state.data.put(key, value, nbytes)

    total, duration = sum(received.values()), max(0.001, stop - start)
    if total > _MEASURABLE:
        worker.bandwidth += (total / duration - worker.bandwidth) / 20
    worker.transfer_incoming_log.append(
        {
            "who": peer,
            "keys": received,
            "total": total,
            "start": start,
            "middle": (start + stop) / 2,
            "stop": stop,
            "duration": duration,
            "bandwidth": total / duration,
        }
    )
    return "fetched", peer, start, stop, list(received)
