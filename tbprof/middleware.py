"""Label requests on a server that tbprof does not hook by itself. Outside a tbprof run, these only pass calls on."""

import sys
from collections.abc import Awaitable, Callable
from typing import Any

__all__ = ["ASGIMiddleware", "WSGIMiddleware"]

# The agent is not in sys.modules: it hides there from the program, along with all that it imported.
_agent = getattr(sys, "_tbprof", None)


class WSGIMiddleware:
    def __init__(self, app: Callable[[dict[str, Any], Callable[..., Any]], Any]) -> None:
        self.app = app

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> Any:
        if _agent is None:
            return self.app(environ, start_response)
        return _agent.serve_wsgi(self.app, environ, start_response)


class ASGIMiddleware:
    def __init__(self, app: Callable[[Any, Any, Any], Awaitable[None]]) -> None:
        self.app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if _agent is None:
            await self.app(scope, receive, send)
        else:
            await _agent.serve_asgi(self.app, scope, receive, send)
