"""uvicorn, with any of its HTTP and WebSocket protocols."""

from __future__ import annotations

from functools import partial
from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import route_application
from tbprof.agent.work import arrivals, asgi, queues
from tbprof.agent.work.arrivals import Server

INTEGRATION = Integration("uvicorn", tested="0.58")

_SERVER = Server(queues.LOOP, lambda scope, receive: arrivals.descriptor_of_transport(receive.__self__.transport))


@INTEGRATION.on_import("uvicorn.config")
def _config(module: Any) -> None:
    route_application(module.Config, "loaded_app", ("uvicorn.protocols.",), partial(asgi.serve, server=_SERVER))
