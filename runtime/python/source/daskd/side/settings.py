"""Dask's settings for its scheduler, with times in seconds and sizes in bytes. hello.go reads them."""

from __future__ import annotations

import math
from typing import Any

import dask.config
from dask.utils import parse_bytes, parse_timedelta

# Stealing costs the Go scheduler little, so it looks more often than Dask does.
_STEAL_INTERVAL = 0.1
# Dask takes null for a log with no bound, but Go sets the room aside.
_LONGEST_LOG = 100_000


def _get(name: str) -> Any:
    return dask.config.get(f"distributed.{name}")


def _is_default(name: str) -> bool:
    defaults = dask.config.merge(*dask.config.defaults)
    return bool(_get(name) == dask.config.get(f"distributed.{name}", config=defaults))


def _seconds(name: str) -> float:
    """Never is 0."""
    value = _get(name)
    seconds = 0 if not value or value == "inf" else parse_timedelta(value)
    return float(seconds) if math.isfinite(seconds) else 0


def _length(name: str) -> int:
    return _LONGEST_LOG if _get(name) is None else max(0, int(_get(name)))


def _reduces_replicas() -> bool:
    manager = _get("scheduler.active-memory-manager")
    return bool(manager["start"]) and any(
        policy["class"].endswith(".ReduceReplicas") for policy in manager["policies"]
    )


def read(configured: list[str]) -> dict[str, Any]:
    """configured names what the cluster's own config sets."""
    saturation = float(_get("scheduler.worker-saturation"))
    if not saturation > 0:
        raise ValueError("distributed.scheduler.worker-saturation must be above 0")
    interval = "scheduler.work-stealing-interval"
    chose_interval = not _is_default(interval) or any(
        name.replace("_", "-") == f"distributed.{interval}" for name in configured
    )
    durations = _get("scheduler.default-task-durations")
    rebalance = "worker.memory.rebalance"
    return {
        "allowed_failures": int(_get("scheduler.allowed-failures")),
        "saturation": saturation,
        "adapts": _is_default("scheduler.worker-saturation"),
        "rootish_groups": int(_get("scheduler.rootish-taskgroup")),
        "rootish_inputs": int(_get("scheduler.rootish-taskgroup-dependencies")),
        "bandwidth": parse_bytes(_get("scheduler.bandwidth")),
        "default_bytes": parse_bytes(_get("scheduler.default-data-size")),
        "unknown_duration": _seconds("scheduler.unknown-task-duration"),
        "durations": {name: parse_timedelta(t) for name, t in durations.items()},
        "refuses_oversized": bool(_get("worker.memory.terminate")),
        "contact_address": _get("scheduler.contact-address"),
        "blocked_handlers": list(_get("scheduler.blocked-handlers") or ()),
        "stealing": bool(_get("scheduler.work-stealing")),
        "steal_interval": _seconds(interval) if chose_interval else _STEAL_INTERVAL,
        "reduces_replicas": _reduces_replicas(),
        "replica_interval": _seconds("scheduler.active-memory-manager.interval"),
        "worker_ttl": _seconds("scheduler.worker-ttl"),
        "connect_timeout": _seconds("comm.timeouts.connect"),
        "tcp_timeout": _seconds("comm.timeouts.tcp"),
        "lease_timeout": _seconds("scheduler.locks.lease-timeout"),
        "events_cleanup_delay": _seconds("scheduler.events-cleanup-delay"),
        "log_length": _length("admin.low-level-log-length"),
        "task_stream_length": max(
            _length(f"scheduler.dashboard.{page}.task-stream-length")
            for page in ("status", "tasks")
        ),
        "rebalance_sender_min": float(_get(f"{rebalance}.sender-min")),
        "rebalance_recipient_max": float(_get(f"{rebalance}.recipient-max")),
        "rebalance_gap": float(_get(f"{rebalance}.sender-recipient-gap")),
    }
