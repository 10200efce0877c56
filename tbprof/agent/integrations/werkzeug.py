"""werkzeug's server, which TensorBoard, Flask and Dash run on."""

from __future__ import annotations

from functools import partial
from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import route_application
from tbprof.agent.work import wsgi
from tbprof.agent.work.arrivals import Server, descriptor_of

INTEGRATION = Integration("Werkzeug", tested="3.1")

_SERVER = Server(None, lambda environ, start_response: descriptor_of(environ["werkzeug.socket"]))


@INTEGRATION.on_import("werkzeug.serving")
def _serving(module: Any) -> None:
    route_application(module.BaseWSGIServer, "app", ("werkzeug.serving",), partial(wsgi.serve, server=_SERVER))
