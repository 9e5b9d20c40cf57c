"""Mutual TLS whose certificate can be renewed under a running server."""

from __future__ import annotations

import os
import ssl
import weakref
from pathlib import Path
from typing import Any

import dask.config
import distributed

import daskd_tlsmends


class Security(distributed.Security):
    """Remembers the TLS contexts that it hands out, to renew them in place."""

    def __init__(self, directory: str, credentials: dict[str, str]) -> None:
        daskd_tlsmends.install()
        self._contexts: weakref.WeakSet[ssl.SSLContext] = weakref.WeakSet()
        self._identity = Path(directory, "identity.pem")
        authority = Path(directory, "ca.pem")
        authority.write_text(credentials["ca"])
        self.renew(credentials)

        # Through the config, a Client that a task makes finds these files too.
        settings: dict[str, Any] = {
            "distributed.comm.require-encryption": True,
            "distributed.comm.tls.ca-file": str(authority),
        }
        for role in ("client", "scheduler", "worker"):
            settings[f"distributed.comm.tls.{role}.cert"] = str(self._identity)
            settings[f"distributed.comm.tls.{role}.key"] = None
        dask.config.set(settings)
        super().__init__()

    def renew(self, credentials: dict[str, str]) -> None:
        # With key and certificate in one file, no reader sees half of a renewal.
        draft = self._identity.with_suffix(".new")
        draft.touch(mode=0o600)
        draft.write_text(credentials["key"] + credentials["certificate"])
        os.replace(draft, self._identity)
        for context in self._contexts:
            context.load_cert_chain(self._identity)

    def _get_tls_context(self, tls: dict[str, Any], purpose: ssl.Purpose) -> Any:
        context = super()._get_tls_context(tls, purpose)
        self._contexts.add(context)
        return context
