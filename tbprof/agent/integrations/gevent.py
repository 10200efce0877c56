"""gevent: its WSGI server, and the greenlets that a unit spawns."""

from __future__ import annotations

from functools import partial
from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import route_application
from tbprof.agent.work import handoff, queues, wsgi
from tbprof.agent.work.arrivals import Server, descriptor_of

INTEGRATION = Integration("gevent", tested="26.9")

_SERVER = Server(queues.LOOP, lambda environ, start_response: descriptor_of(start_response.__self__.socket))


@INTEGRATION.on_import("gevent.pywsgi")
def _server(module: Any) -> None:
    route_application(module.WSGIHandler, "application", ("gevent.pywsgi",), partial(wsgi.serve, server=_SERVER))


@INTEGRATION.on_import("gevent.greenlet")
def _spawning(module: Any) -> None:
    module.Greenlet.add_spawn_callback(partial(INTEGRATION.ask, handoff.to_greenlet))


@INTEGRATION.on_import("gevent.hub")
def _hubs(module: Any) -> None:
    hub_class = module.Hub
    handoff.keep_from_hubs(lambda greenlet: isinstance(greenlet, hub_class))
