"""Moves results between workers, over Dask's own connections and with its serialisers."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any

from dask.typing import Key
from distributed.comm import Comm, CommClosedError
from distributed.metrics import time
from distributed.worker import get_data_from_worker

from daskd.host.runner import explain

if TYPE_CHECKING:
    from daskd.host.worker import Worker

logger = logging.getLogger("distributed.worker")

# Only a larger transfer says something about bandwidth.
_MEASURABLE = 1_000_000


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


async def fetch(worker: Worker, peer: str, sizes: dict[Key, int]) -> None:
    state, total = worker.state, sum(sizes.values())
    state.transfer_incoming_count_total += 1
    state.transfer_incoming_count += 1
    state.transfer_incoming_bytes += total
    connected = False
    try:
        # Any OSError of connecting is the network's, but unpickling may raise one too.
        worker.rpc.reuse(peer, await worker.rpc.connect(peer))
        connected = True
        news = await _receive(worker, peer, sizes)
    except Exception as error:
        if isinstance(error, CommClosedError) or not connected:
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
