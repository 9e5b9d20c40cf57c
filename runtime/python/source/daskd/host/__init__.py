"""The Python of a Go worker: it holds the objects and calls the tasks for runtime/worker."""

from __future__ import annotations

import asyncio
from functools import partial
from typing import Any

from daskd.host.driver import Driver
from daskd.host.worker import Worker
from daskd.link import Link
from daskd.worker import serve


def main(link: Link, start: dict[str, Any]) -> None:
    link.send("awaiting-sockets")
    driver = Driver(*link.receive_descriptors(2))
    asyncio.run(serve(link, start, partial(Worker, driver)))
