"""The standard library's WSGI server, which Django's runserver and Bottle build on."""

from __future__ import annotations

from functools import partial
from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces
from tbprof.agent.work import wsgi
from tbprof.agent.work.arrivals import Server, descriptor_of

INTEGRATION = Integration("wsgiref", tested="of Python 3.10 to 3.15")

_SERVER = Server(
    None, lambda environ, start_response: descriptor_of(start_response.__self__.request_handler.connection)
)


@INTEGRATION.on_import("wsgiref.handlers")
def _handlers(module: Any) -> None:
    original = module.BaseHandler.run

    @replaces(module.BaseHandler, "run")
    def run(self: Any, application: Any) -> Any:
        return original(self, partial(wsgi.serve, application, server=_SERVER))
