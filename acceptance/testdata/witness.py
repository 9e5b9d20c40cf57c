"""A worker's preload, through which a test holds up its start and hears of its spills."""

import logging
import os
import time
from pathlib import Path

shared = Path(os.environ["LAB_SHARED"])


class SpillFailures(logging.Handler):
    def emit(self, record):
        if record.exc_info and "No space left" in str(record.exc_info[1]):
            (shared / "spill-failed").touch()


def dask_setup(worker):
    # On a busy machine, a later import could keep the worker silent for its worker-ttl.
    import programs  # noqa: F401

    logging.getLogger("distributed.spill").addHandler(SpillFailures())
    while (shared / f"hold-{os.environ.get('LAB_GENERATION')}").exists():
        time.sleep(0.05)
