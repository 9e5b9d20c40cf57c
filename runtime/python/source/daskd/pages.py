"""Serves Dask's own dashboard to the head, which passes it on to clients."""

from __future__ import annotations

from typing import Any

from distributed import Security
from distributed.http.routing import RoutingApplication
from distributed.http.utils import get_handlers
from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import RequestHandler

from daskd.scheduler import Scheduler

ROUTES = [
    "distributed.http.scheduler.info",
    "distributed.http.scheduler.json",
    "distributed.http.statics",
]


class _NoBokeh(RequestHandler):
    def get(self) -> None:
        self.set_status(501)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.write(
            "Dask's own dashboard needs Bokeh in the cluster's Python: "
            "pip install 'dask[diagnostics]', and restart the head.\n"
        )


class _Pages(RoutingApplication):
    """Waits for a request, since importing Bokeh takes a second."""

    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__()
        self._waiting: Scheduler | None = scheduler

    def find_handler(self, request: Any, **options: Any) -> Any:
        if scheduler := self._waiting:
            self._waiting = None
            try:
                self._connect(scheduler)
            except ImportError:
                self.add_handlers(".*", [(".*", _NoBokeh)])
        return super().find_handler(request, **options)

    def _connect(self, scheduler: Scheduler) -> None:
        from distributed.dashboard.components import scheduler as components
        from distributed.dashboard.scheduler import connect

        # Dask's table of exceptions would show their text as HTML.
        formatter = vars(components)["HTMLTemplateFormatter"]
        vars(components)["HTMLTemplateFormatter"] = lambda template: formatter(
            template=template.replace("<%= value %>", "<%- value %>")
        )
        self.add_handlers(".*", get_handlers(scheduler, ROUTES))
        connect(self, scheduler.http_server, scheduler)


def serve_pages(scheduler: Scheduler, security: Security) -> int:
    """Return a port on loopback, which needs a certificate as the scheduler's does."""
    application = _Pages(scheduler)
    context = security.get_listen_args("scheduler")["ssl_context"]
    server = HTTPServer(application, ssl_options=context)
    sockets = bind_sockets(0, "127.0.0.1")
    server.add_sockets(sockets)
    port: int = sockets[0].getsockname()[1]
    # Dask's pages look for these.
    vars(server).update(address="127.0.0.1", port=port)
    vars(scheduler).update(http_application=application, http_server=server)
    return port
