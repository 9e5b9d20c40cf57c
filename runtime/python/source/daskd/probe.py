"""Tries a cluster's new settings before they replace ones that work."""

from __future__ import annotations

import asyncio
from typing import Any

import dask.config

from daskd.link import Link


async def make_scheduler() -> None:
    from daskd.scheduler import Scheduler

    Scheduler(host="127.0.0.1", dashboard=False)


def main(link: Link, start: dict[str, Any]) -> None:
    dask.config.set({"temporary-directory": start["directory"]})
    asyncio.run(make_scheduler())
    link.send("passed")
