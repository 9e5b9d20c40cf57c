"""Resolves annotations into rules, of which tasks with equal annotations share one."""

from __future__ import annotations

import math
import numbers
from typing import Any

from dask.typing import Key
from distributed import protocol
from distributed.comm.addressing import resolve_address, unparse_host_port

_MOST_RETRIES = 2**31 - 1


def _refuse(name: str, expected: str, value: object) -> TypeError:
    return TypeError(f"The annotation {name} must be {expected}, not {value!r}")


def as_priority(value: Any) -> float:
    if not hasattr(value, "__float__") or math.isnan(value):
        raise _refuse("priority", "a number", value)
    return float(value)


def _as_amount(value: Any) -> float:
    try:
        return float(value) if math.isfinite(value) else math.nan
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _as_worker(worker: Any) -> str:
    if worker is None:
        raise _refuse("workers", "addresses, names or hosts", worker)
    try:
        address = unparse_host_port(*worker) if isinstance(worker, tuple) else worker
        return resolve_address(address)
    except (TypeError, ValueError, OSError):
        return str(worker)


def _interpret(annotations: dict[str, Any]) -> dict[str, Any]:
    rule: dict[str, Any] = {}
    for name, value in annotations.items():
        if name in ("workers", "restrictions"):
            several = isinstance(value, list | tuple | set | frozenset)
            rule["workers"] = sorted(
                set(map(_as_worker, value if several else [value]))
            )
        elif name in ("allow_other_workers", "loose_restrictions"):
            rule["loose"] = bool(value)
        elif name == "priority":
            rule[name] = as_priority(value)
        elif name == "resources":
            if not isinstance(value, dict):
                raise _refuse(name, "a dict", value)
            rule[name] = {str(kind): _as_amount(n) for kind, n in value.items()}
        elif name == "retries":
            if not isinstance(value, numbers.Integral):
                raise _refuse(name, "an integer", value)
            rule[name] = max(0, min(int(value), _MOST_RETRIES))
    return rule


class Rulebook:
    def __init__(
        self, for_all: dict[str, Any], by_key: dict[str, dict[Key, Any]]
    ) -> None:
        #: They are numbered from 1, and 0 means none.
        self.rules: list[dict[str, Any]] = []
        self._for_all = for_all
        self._computed = {n: value for n, value in for_all.items() if callable(value)}
        self._by_key = by_key
        self._by_content: dict[tuple[bytes, ...], int] = {}
        # Most tasks have the very same values. Those are kept, so that their ids stay theirs.
        self._by_identity: dict[tuple[object, ...], tuple[int, object]] = {}

    def number_for(self, key: Key) -> int:
        own = {}
        for name, function in self._computed.items():
            own[name] = function(key)
        for name, values in self._by_key.items():
            if (value := values.get(key)) is not None:
                own[name] = value
        identity = (*own, *map(id, own.values())) if own else ()
        if (known := self._by_identity.get(identity)) is None:
            known = self._by_identity[identity] = self._add(self._for_all | own), own
        return known[0]

    def _add(self, annotations: dict[str, Any]) -> int:
        if not annotations:
            return 0
        frames = tuple(map(bytes, protocol.dumps(annotations, on_error="raise")))
        if frames not in self._by_content:
            self.rules.append({"annotations": frames, **_interpret(annotations)})
            self._by_content[frames] = len(self.rules)
        return self._by_content[frames]
