"""Keeps a peer that hangs up from costing more than its own connection."""

from __future__ import annotations

import contextlib
import ssl
from typing import Any

from tornado.iostream import IOStream, SSLIOStream, StreamClosedError

_stock_start_tls, _stock_close_fd = IOStream.start_tls, SSLIOStream.close_fd
_spare = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _start_tls(stream: IOStream, *args: Any, **settings: Any) -> Any:
    """Dask does not take Tornado's ValueError for the network's, so a Client would stay connecting for ever."""
    if stream.closed():
        raise StreamClosedError(stream.error)
    return _stock_start_tls(stream, *args, **settings)


def _close_fd(stream: SSLIOStream) -> None:
    """Python leaves a failed write in OpenSSL's error queue, where it fails the thread's other connections (gh-148594)."""
    _stock_close_fd(stream)
    # This failure empties the queue, for which there is no call.
    with contextlib.suppress(ssl.SSLError):
        _spare.set_ciphers("none at all")


def install() -> None:
    IOStream.start_tls = _start_tls  # type: ignore[assignment,method-assign]
    SSLIOStream.close_fd = _close_fd  # type: ignore[assignment,method-assign]
