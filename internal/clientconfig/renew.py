"""A Client preload: keeps a long-lived Client on the cluster's current certificate.

A Client reads its certificate once, but opens new connections for as long as it lives.
"""

from __future__ import annotations

import logging
from contextlib import suppress
from typing import Any

from tornado.ioloop import PeriodicCallback

RELOAD_MS = 2000

# Dask would otherwise announce each step of this preload in the user's output.
logging.getLogger("distributed.preloading").setLevel(logging.WARNING)


def dask_setup(client: Any) -> None:
    context = client.connection_args["ssl_context"]
    certificate, key = client.security.tls_client_cert, client.security.tls_client_key
    if context is None or "\n" in certificate:
        return

    def reload() -> None:
        # Once daskctl has ended, the certificate in hand is the last there is.
        with suppress(FileNotFoundError):
            context.load_cert_chain(certificate, key)

    # The Client stops these when it closes.
    client._periodic_callbacks["daskctl"] = PeriodicCallback(reload, RELOAD_MS)
    client._periodic_callbacks["daskctl"].start()
