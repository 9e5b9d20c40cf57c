"""Raises the cluster's problems as Python warnings in its clients."""

from __future__ import annotations

from time import time
from typing import Any

from daskd.scheduler import Scheduler


class Warner:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._problems: dict[str, str] = {}
        self._told: dict[str, set[str]] = {}
        self._incidents: set[str] = set()

    def update(self, problems: dict[str, str], incidents: dict[str, str]) -> None:
        """Take the texts by key. An incident goes once, to those connected now."""
        for key in incidents.keys() - self._incidents:
            for client in self._scheduler.client_comms:
                self._send(client, incidents[key])
        self._incidents = set(incidents)
        self._problems = problems
        self.deliver()

    def deliver(self) -> None:
        """Tell each problem once to each client that has work waiting."""
        self._told = {
            client: self._told.get(client, set()) & self._problems.keys()
            for client in self._scheduler.client_comms
        }
        for client, told in self._told.items():
            news = [key for key in self._problems if key not in told]
            if news and self._has_work(client):
                told.update(news)
                for key in news:
                    self._send(client, self._problems[key])

    def _has_work(self, client: str) -> bool:
        s = self._scheduler
        return client in s.scatters.waiting_clients or (
            client in s.clients
            and any(
                ts.state not in ("memory", "erred")
                for ts in s.clients[client].wants_what
            )
        )

    def _send(self, client: str, text: str) -> None:
        event: dict[str, Any] = {
            "op": "event",
            "topic": "warn",
            "event": (time(), text),
        }
        self._scheduler.client_send(client, event)
