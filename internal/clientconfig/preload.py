"""A Client preload that fits a stock Client to its cluster."""

from __future__ import annotations

import logging
import os
import platform
import sys
from contextlib import suppress
from typing import Any

import dask
import distributed
from tornado.ioloop import PeriodicCallback

import daskd_tlsmends

RELOAD_MS = 2000

# Dask takes its own entry off the path again, perhaps under another thread that makes a Client.
if sys.path[-1] != os.path.dirname(__file__):
    sys.path.append(os.path.dirname(__file__))


def check_versions(cluster: dict[str, str]) -> None:
    """Pickles carry bytecode and Dask's own classes, so only Python's patch level may differ."""
    here = {
        "python": platform.python_version(),
        "dask": dask.__version__,
        "distributed": distributed.__version__,
    }

    def significant(versions: dict[str, str]) -> dict[str, str]:
        return {**versions, "python": ".".join(versions["python"].split(".")[:2])}

    def describe(versions: dict[str, str]) -> str:
        return "Python {python}, dask {dask}, distributed {distributed}".format(
            **versions
        )

    if significant(here) != significant(cluster):
        raise RuntimeError(
            f"version_mismatch: this Client has {describe(here)}, but the cluster has "
            f"{describe(cluster)}. Install the same here, or give daskctl --any-versions."
        )


def keep_certificate_fresh(client: Any) -> None:
    """A Client reads its certificate once, but opens new connections for as long as it lives."""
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


def refuse_routes_past(tunnel: str, client: Any) -> None:
    """Dask would try a worker's address for half a minute, and then try again."""
    connect = client.rpc.connect

    async def connect_to_tunnel_only(address: str, *args: Any, **kwargs: Any) -> Any:
        if address != tunnel:
            raise RuntimeError(
                f"This call needs a direct route to the worker at {address}, but this "
                "Client reaches only the scheduler, through daskctl's tunnel. Leave out "
                "direct=True and direct_to_workers, or run the Client inside the cluster."
            )
        return await connect(address, *args, **kwargs)

    client.rpc.connect = connect_to_tunnel_only


def dask_setup(client: Any) -> None:
    keep_certificate_fresh(client)
    tunnel = dask.config.get("daskctl.tunnel", None)
    if client.scheduler.address == tunnel:
        refuse_routes_past(tunnel, client)


# The first connection is made before dask_setup.
daskd_tlsmends.install()

# Dask would otherwise announce each step of this preload in the user's output.
logging.getLogger("distributed.preloading").setLevel(logging.WARNING)

# Dask only logs an error in dask_setup. One raised here stops the Client before it connects.
if required := dask.config.get("daskctl.versions", None):
    check_versions(required)
