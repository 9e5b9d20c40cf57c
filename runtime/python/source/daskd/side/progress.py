"""Reads what a progress bar asks for, which Dask sends only as a function to run on its Scheduler."""

from __future__ import annotations

import inspect
from typing import Any

from dask.utils import key_split, parse_timedelta
from distributed.protocol.pickle import loads


def read_bar(setup: bytes, interval: str | float) -> dict[str, Any] | None:
    """None is for a bar that groups its tasks by anything but their prefix."""
    asked = inspect.getclosurevars(loads(setup)).nonlocals
    if asked.get("group_by", key_split) is not key_split:
        return None
    return {
        "keys": list(asked["keys"]),
        "complete": bool(asked["complete"]),
        "grouped": "group_by" in asked,
        "seconds": parse_timedelta(interval),
    }
