"""Cheroot, which is CherryPy's server."""

from __future__ import annotations

from functools import partial
from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import route_application
from tbprof.agent.work import queues, wsgi
from tbprof.agent.work.arrivals import Server, descriptor_of
from tbprof.agent.work.queues import Queue

INTEGRATION = Integration("Cheroot", tested="11.1")

_SERVER = Server(
    Queue(queues.RUNNING_UNITS, "one of Cheroot's threads", "thread", setting="numthreads"),
    lambda environ, start_response: descriptor_of(start_response.__self__.req.conn.socket),
)


@INTEGRATION.on_import("cheroot.wsgi")
def _server(module: Any) -> None:
    route_application(module.Server, "wsgi_app", ("cheroot.wsgi",), partial(wsgi.serve, server=_SERVER))
