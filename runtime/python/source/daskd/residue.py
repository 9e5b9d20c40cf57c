"""Dask keeps the traceback of a transfer that broke, and with it all the data, in two places."""

from __future__ import annotations

import logging
from logging.handlers import QueueHandler
from types import SimpleNamespace
from typing import Any

from distributed.comm import tcp
from distributed.node import ServerNode

_stock_init = tcp.TCP.__init__


def _init(comm: tcp.TCP, stream: Any, *args: Any, **settings: Any) -> None:
    _stock_init(comm, stream, *args, **settings)
    tell_comm = stream._close_callback

    def closed() -> None:
        tell_comm()
        # The comm's finalizer holds the stream, and this holds the comm. The cycle must be broken
        # and not collected, since some Pythons crash on collecting a memoryview that is exported.
        if stream.error:
            stream.error.__traceback__ = stream.error.__context__ = None

    stream.set_close_callback(closed)


def let_go_of_broken_transfers(node: ServerNode) -> None:
    tcp.TCP.__init__ = _init  # type: ignore[assignment,method-assign]
    # The log for get_worker_logs and get_scheduler_logs needs only each record's text.
    log = node._deque_handler
    as_text: logging.Handler = QueueHandler(SimpleNamespace(put_nowait=log.emit))
    log.emit = as_text.emit  # type: ignore[method-assign]
