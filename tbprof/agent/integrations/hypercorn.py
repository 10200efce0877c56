"""hypercorn, which serves ASGI and WSGI applications through two wrappers of one shape."""

from __future__ import annotations

from contextvars import ContextVar
from functools import partial
from types import MethodType
from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import before_method, replaces
from tbprof.agent.work import arrivals, asgi, queues
from tbprof.agent.work.arrivals import Server

INTEGRATION = Integration("Hypercorn", tested="0.18")

# Set in a connection's task, from which the tasks of its requests inherit it.
_descriptor: ContextVar[int] = ContextVar("tbprof.descriptor", default=arrivals.UNKNOWN)
_SERVER = Server(queues.LOOP, lambda scope, receive: _descriptor.get())


def _hook(wrapper: type[Any]) -> None:
    original = wrapper.__call__

    @replaces(wrapper, "__call__")
    async def call(self: Any, scope: Any, receive: Any, send: Any, *more: Any) -> Any:
        # As a method, so that each request shows the same application.
        application = MethodType(lambda wrapper, *request: original(wrapper, *request, *more), self)
        return await asgi.serve(application, scope, receive, send, _SERVER)


@INTEGRATION.on_import("hypercorn.app_wrappers")
def _wrappers(module: Any) -> None:
    _hook(module.ASGIWrapper)
    _hook(module.WSGIWrapper)


def _note_connection(server: Any) -> None:
    _descriptor.set(arrivals.descriptor_of_transport(server.writer))


@INTEGRATION.on_import("hypercorn.asyncio.tcp_server")
def _connections(module: Any) -> None:
    before_method(module.TCPServer, "run", partial(INTEGRATION.ask, _note_connection))
