"""Runs the scheduler for `daskd head`, which observes, drains and warns through the link."""

from __future__ import annotations

import asyncio
import errno
import logging
import socket
from time import monotonic
from typing import Any

import dask.config

from daskd.activity import Watcher
from daskd.drain import Drainer
from daskd.link import Link
from daskd.observe import observe
from daskd.pages import serve_pages
from daskd.scheduler import Scheduler
from daskd.scratch import scratch_directory
from daskd.tls import Security
from daskd.warn import Warner

logger = logging.getLogger("distributed.daskd")

# Task durations and memory change without an event.
REFRESH_SECONDS = 0.5
MIN_GAP_SECONDS = 0.02
# Observing may take at most one part in this many of the scheduler's time.
OBSERVER_SHARE = 25


async def report(
    link: Link, scheduler: Scheduler, drainer: Drainer, warner: Warner
) -> None:
    previous = None
    while True:
        began = monotonic()
        scheduler.changed.clear()
        news = bool(scheduler.active or drainer.losses)
        try:
            load = observe(scheduler)
            load["losses"], drainer.losses = drainer.losses, []
            warner.deliver()
            cost = monotonic() - began
            if news or load != previous:
                # A head that does not read must not hold up the scheduler.
                await asyncio.to_thread(link.send, "load", load=load)
            previous = load
        except Exception:
            # Clients put what they like in tasks, and one's mistake must not cost all their data.
            logger.exception("The scheduler's state could not be observed")
            cost = monotonic() - began
        await asyncio.sleep(max(MIN_GAP_SECONDS, OBSERVER_SHARE * cost))
        loop = asyncio.get_running_loop()
        timer = loop.call_later(REFRESH_SECONDS, scheduler.changed.set)
        await scheduler.changed.wait()
        timer.cancel()


async def report_activity(link: Link, watcher: Watcher) -> None:
    cost = 0.0
    while True:
        await asyncio.sleep(max(REFRESH_SECONDS, OBSERVER_SHARE * cost))
        began = monotonic()
        try:
            activity = watcher.take()
            cost = monotonic() - began
            await asyncio.to_thread(link.send, "activity", activity=activity)
        except Exception:
            logger.exception("The scheduler's activity could not be observed")


def choose_port(link: Link, start: dict[str, Any]) -> int:
    """Keep the port of the head before, so that its clients find this one."""
    host = start["hosts"][0]
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, start["port"]), family=family).close()
    except OSError as error:
        if start["port_is_fixed"] or error.errno != errno.EADDRINUSE:
            link.fail(
                "port_unavailable",
                f"the scheduler cannot listen on {host}:{start['port']}: "
                f"{error.strerror}",
            )
        return 0
    return int(start["port"])


async def serve(link: Link, start: dict[str, Any]) -> None:
    security = Security(start["directory"], start["credentials"])
    dask.config.set({"temporary-directory": scratch_directory(start["directory"])})
    scheduler = Scheduler(
        host=start["hosts"],
        port=[choose_port(link, start)] * len(start["hosts"]),
        protocol="tls",
        security=security,
        dashboard=False,
    )
    await scheduler
    drainer, warner = Drainer(scheduler), Warner(scheduler)
    watcher = Watcher(scheduler)
    link.serve({"drain": drainer.order, "warn": warner.update, "renew": security.renew})
    link.send(
        "listening",
        port=scheduler.port,
        pages_port=serve_pages(scheduler, security),
        address=scheduler.contact_address or scheduler.address,
    )
    # If one of these fails, a scheduler that carried on would be blind or deaf.
    finished, _ = await asyncio.wait(
        map(
            asyncio.ensure_future,
            (
                scheduler.finished(),
                drainer.run(),
                report(link, scheduler, drainer, warner),
                report_activity(link, watcher),
            ),
        ),
        return_when=asyncio.FIRST_COMPLETED,
    )
    finished.pop().result()


def main(link: Link, start: dict[str, Any]) -> None:
    asyncio.run(serve(link, start))
