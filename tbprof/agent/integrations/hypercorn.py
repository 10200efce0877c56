"""hypercorn, which serves ASGI and WSGI applications through two wrappers of one shape."""

from __future__ import annotations

from types import MethodType
from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces
from tbprof.agent.work import asgi

INTEGRATION = Integration("Hypercorn", tested="0.18")


def _hook(wrapper: type[Any]) -> None:
    original = wrapper.__call__

    @replaces(wrapper, "__call__")
    async def call(self: Any, scope: Any, receive: Any, send: Any, *more: Any) -> Any:
        # As a method, so that each request shows the same application.
        application = MethodType(lambda wrapper, *request: original(wrapper, *request, *more), self)
        return await asgi.serve(application, scope, receive, send)


@INTEGRATION.on_import("hypercorn.app_wrappers")
def _wrappers(module: Any) -> None:
    _hook(module.ASGIWrapper)
    _hook(module.WSGIWrapper)
