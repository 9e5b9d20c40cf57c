"""A stock worker, with `daskd replica` in its nanny's place."""

from __future__ import annotations

import asyncio
import errno
import sys
from collections.abc import Callable
from typing import Any

import dask.config
import distributed
from dask.utils import format_bytes
from distributed.comm import Comm
from distributed.comm.addressing import get_address_host, unparse_host_port
from distributed.core import ConnectionPool

from daskd.link import Link
from daskd.residue import let_go_of_broken_transfers
from daskd.scratch import scratch_directory
from daskd.spill import mend_spilling
from daskd.tls import Security

# Stock Dask waits 60 s, which is longer than many proxies let a connection idle.
KEEP_ALIVE_MS = 5000


def discard_failed_connections(pool: ConnectionPool) -> None:
    """After a value fails to unpickle, its sender would take the next request for a receipt."""
    reuse = pool.reuse

    def reuse_if_sound(addr: str, comm: Comm) -> None:
        # Dask returns connections in `finally`, where a failure is still in flight.
        if sys.exc_info()[1] is not None:
            comm.abort()
        reuse(addr, comm)

    pool.reuse = reuse_if_sound  # type: ignore[method-assign]


class Worker(distributed.Worker):
    def __init__(self, link: Link, ports: range, **settings: Any) -> None:
        self._link = link
        self._ports = ports
        mend_spilling()
        super().__init__(**settings)
        let_go_of_broken_transfers(self)
        self.periodic_callbacks["keep-alive"].callback_time = KEEP_ALIVE_MS
        discard_failed_connections(self.rpc)
        self.handlers["daskd_reach"] = self._reach

    async def _reach(self, address: str) -> None:
        await self.rpc(address).identity()

    async def listen(self, address: str, **settings: Any) -> None:  # type: ignore[override]
        """Take the first free port of the pool's range, if it has one."""
        if not self._ports:
            await super().listen(address, **settings)
            return
        host = get_address_host(address)
        for port in self._ports:
            try:
                await super().listen(
                    f"tls://{unparse_host_port(host, port)}", **settings
                )
                return
            except OSError as error:
                if error.errno not in (errno.EADDRINUSE, errno.EACCES):
                    raise
                cause = error.strerror
        self._link.fail(
            "port_unavailable",
            f"worker {self.name} found no free port from {self._ports[0]} "
            f"to {self._ports[-1]} on {host}: {cause}",
            mend="Widen batch.port_range: all jobs on a node take their ports from it.",
        )

    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        """Open no HTTP port: Dask's asks for no certificate."""

    async def _register_with_scheduler(self) -> None:
        self._require_room()
        await super()._register_with_scheduler()

    def _require_room(self) -> None:
        # Preloads have run by now, so this is all that an idle worker takes.
        memory = self.memory_manager
        used = self.monitor.get_process_memory()
        ceiling = memory.memory_pause_fraction or 1
        if memory.memory_limit and used > ceiling * memory.memory_limit:
            self._link.fail(
                "memory_too_small",
                f"an idle worker takes {format_bytes(used)}, and with its share of "
                f"{format_bytes(memory.memory_limit)} it would pause at once",
            )

    async def close(  # type: ignore[override]
        self,
        timeout: float = 30,
        executor_wait: bool = True,
        nanny: bool = True,
        reason: str = "worker-close",
    ) -> str | None:
        # Draining waits for running tasks. By now their results have no taker.
        self._link.send("closing", reason=reason)
        closed: str | None = await super().close(
            timeout=timeout, executor_wait=False, nanny=False, reason=reason
        )
        return closed


async def serve(link: Link, start: dict[str, Any], kind: Callable[..., Worker]) -> None:
    security = Security(start["directory"], start["credentials"])
    dask.config.set({"scheduler-address": start["scheduler"]})
    labels = start["labels"]
    first, last = start["first_port"], start["last_port"]
    worker = kind(
        link,
        ports=range(first, last + 1) if first else range(0),
        scheduler_ip=start["scheduler"],
        name=start["name"],
        host=start["host"],
        protocol="tls",
        nanny=start["nanny"],
        nthreads=start["threads"],
        memory_limit=start["memory_limit"],
        resources=start["resources"],
        security=security,
        local_directory=scratch_directory(start["directory"]),
        dashboard=False,
        startup_information={"daskd": lambda _: labels},
    )
    stops: list[asyncio.Task[str | None]] = []

    def stop() -> None:
        stops.append(asyncio.create_task(worker.close(reason="daskd-stop")))

    link.serve({"renew": security.renew, "stop": stop})
    kill_at = dask.config.get("distributed.worker.memory.terminate") or 0
    link.send("limit", bytes=int(kill_at * start["memory_limit"]))
    await worker
    link.send("registered")
    await worker.finished()


def main(link: Link, start: dict[str, Any]) -> None:
    asyncio.run(serve(link, start, Worker))
