"""eventlet: its WSGI server, and the green threads that a unit spawns."""

from __future__ import annotations

from functools import partial
from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces, route_application
from tbprof.agent.work import handoff, queues, wsgi
from tbprof.agent.work.arrivals import Server, descriptor_of

INTEGRATION = Integration("Eventlet", tested="0.41")

_SERVER = Server(queues.LOOP, lambda environ, start_response: descriptor_of(environ["eventlet.input"].get_socket()))


@INTEGRATION.on_import("eventlet.wsgi")
def _server(module: Any) -> None:
    route_application(module.HttpProtocol, "application", ("eventlet.wsgi",), partial(wsgi.serve, server=_SERVER))


@INTEGRATION.on_import("eventlet.greenthread")
def _spawning(module: Any) -> None:
    original = module.GreenThread.__init__

    @replaces(module.GreenThread, "__init__")
    def init(self: Any, *args: Any, **keywords: Any) -> None:
        original(self, *args, **keywords)
        INTEGRATION.ask(handoff.to_greenlet, self)


@INTEGRATION.on_import("eventlet.hubs")
def _hubs(module: Any) -> None:
    local = module._threadlocal
    handoff.keep_from_hubs(lambda greenlet: getattr(getattr(local, "hub", None), "greenlet", None) is greenlet)
