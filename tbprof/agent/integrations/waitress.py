"""waitress. Its main thread does the sending, so a request ends when the body has been handed to that."""

from __future__ import annotations

from functools import partial
from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import route_application
from tbprof.agent.work import queues, wsgi
from tbprof.agent.work.arrivals import Server, descriptor_of
from tbprof.agent.work.queues import Queue

INTEGRATION = Integration("waitress", tested="3.0")

_SERVER = Server(
    Queue(queues.RUNNING_UNITS, "one of waitress's threads", "thread", setting="--threads"),
    lambda environ, start_response: descriptor_of(environ["waitress.client_disconnected"].__self__.socket),
)


@INTEGRATION.on_import("waitress.server")
def _server(module: Any) -> None:
    route_application(
        module.BaseWSGIServer, "application", ("waitress.task",), partial(wsgi.serve, in_server=False, server=_SERVER)
    )
