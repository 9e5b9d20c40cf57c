"""The Go scheduler's side process: it does for runtime/scheduler/side what only Python can."""

from __future__ import annotations

import os
import threading
import time
import traceback
from typing import Any

from daskd.link import Link
from daskd.side import release

USE_STOCK = 'Set engine = "python" on the dask_cluster'


def end_with_parent() -> None:
    """A process that is deep in a graph would not notice that its link has closed."""
    parent = os.getppid()
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def main(link: Link, start: dict[str, Any]) -> None:
    threading.Thread(target=end_with_parent, name="daskd parent", daemon=True).start()
    try:
        release.require_supported(start["directory"], thorough=start["first"])
    except release.Unsupported as error:
        link.fail(
            "scheduler_failed",
            f'engine = "go" cannot serve {error}',
            f"{USE_STOCK}, or install distributed {release.OLDEST} to {release.NEWEST}.",
        )
    # This imports private parts of Dask, which only a supported release is sure to have.
    from daskd.side.server import Server

    try:
        server = Server(start)
    except Exception as error:
        traceback.print_exc()
        mend = f"{USE_STOCK}." if isinstance(error, NotImplementedError) else ""
        link.fail("scheduler_failed", f"the scheduler cannot start: {error!r}", mend)
    link.send("ready")
    server.serve()
