"""An ASGI request as a unit, from the call of the application until its last chunk has been sent."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from tbprof.agent import quiet
from tbprof.agent.patching import replaces
from tbprof.agent.work import http, unit

Message = dict[str, Any]
Application = Callable[[Message, Any, Any], Awaitable[Any]]

_PROBE_NAME = http.PROBE_HEADER.encode()


async def serve(application: Application, scope: Message, receive: Any, send: Any) -> Any:
    if scope["type"] != "http":
        return await application(scope, receive, send)
    probe = _PROBE_NAME in [name for name, _ in quiet.lookup(scope, "headers", ())]
    request = http.begin(scope["method"], scope["path"], probe)
    exchange, flags = http.Exchange(request), 0

    async def counting_send(message: Message) -> Any:
        kind = message["type"]
        if kind == "http.response.start":
            request.status = message["status"] if quiet.is_instance(message["status"], int) else 0
        elif kind == "http.response.body":
            exchange.count(quiet.lookup(message, "body", b""))
        sent = await send(message)
        if kind == "http.response.body" and not quiet.lookup(message, "more_body"):
            exchange.end()
        return sent

    try:
        return await request.awaited(application(scope, receive, counting_send))
    except BaseException as error:
        flags = unit.outcome(error)
        raise
    finally:
        exchange.end(flags)


def serve_once(application: Application, scope: Message, receive: Any, send: Any) -> Awaitable[Any]:
    """For middleware, which a hooked server or another layer of itself may be wrapping already."""
    if unit.current() is not None:
        return application(scope, receive, send)
    return serve(application, scope, receive, send)


def hook_application(owner: type[Any]) -> None:
    """Make units of the requests to a framework's application class, for when no hooked server has."""
    original = owner.__call__

    @replaces(owner, "__call__")
    async def call(self: Any, scope: Message, receive: Any, send: Any) -> Any:
        if unit.current() is not None:
            return await original(self, scope, receive, send)
        return await serve(original.__get__(self), scope, receive, send)
