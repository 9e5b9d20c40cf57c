"""Serves Dask's own dashboard to the head, which passes it on to clients."""

from __future__ import annotations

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


def serve_pages(scheduler: Scheduler, security: Security) -> int:
    """Return a port on loopback, which needs a certificate as the scheduler's does."""
    connected = False

    class Entrance(RequestHandler):
        """Importing Bokeh takes a second, which most schedulers need never spend."""

        def get(self) -> None:
            nonlocal connected
            try:
                from distributed.dashboard.scheduler import connect
            except ImportError as error:
                self.set_status(501)
                self.set_header("Content-Type", "text/plain; charset=utf-8")
                self.write(
                    "Dask's own dashboard needs Bokeh in the cluster's Python: "
                    f"pip install 'dask[diagnostics]'.\n{error}\n"
                )
                return
            if not connected:
                application.add_handlers(".*", get_handlers(scheduler, ROUTES))
                connect(application, server, scheduler)
                connected = True
            self.redirect("status")

    application = RoutingApplication([("/enter", Entrance)])
    context = security.get_listen_args("scheduler")["ssl_context"]
    server = HTTPServer(application, ssl_options=context)
    sockets = bind_sockets(0, "127.0.0.1")
    server.add_sockets(sockets)
    port: int = sockets[0].getsockname()[1]
    # Dask's pages look for these.
    vars(server).update(address="127.0.0.1", port=port)
    vars(scheduler).update(http_application=application, http_server=server)
    return port
