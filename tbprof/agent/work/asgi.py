"""An ASGI request as a unit, from the call of the application until its last chunk has been sent."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from tbprof.agent import journal, labels, quiet
from tbprof.agent.patching import replaces
from tbprof.agent.work import arrivals, files, http, path_words, unit, urls, websocket
from tbprof.agent.work.arrivals import ANY_ASGI, Server

Message = dict[str, Any]
Application = Callable[[Message, Any, Any], Awaitable[Any]]

_PROBE_NAME = http.PROBE_HEADER.encode()
_stat = partial(os.stat)


def _count_file(exchange: http.Exchange, message: Message) -> None:
    try:
        exchange.add(_stat(message["path"]).st_size)
    except (KeyError, OSError, TypeError, ValueError):  # the server will complain of it
        pass


def _count_part_of_file(exchange: http.Exchange, message: Message) -> None:
    exchange.add(message.get("count") or files.bytes_left(message.get("file"), message.get("offset")) or 0)


@labels.untraced
def _begin(application: Application, scope: Message, receive: Any, server: Server) -> http.Exchange:
    probe = False
    for name, _ in scope["headers"] if "headers" in scope else ():  # noqa: SIM401
        if name.__class__ is bytes and name == _PROBE_NAME:
            probe = True
    request = http.begin(scope["method"], scope["path"], probe, application=application)
    arrivals.note(request, server, arrivals.find_descriptor(server, scope, receive))
    if urls.wanted:
        urls.note_parts(request, scope["path"].encode(errors="replace"), scope.get("query_string", b""))
    return http.Exchange(request)


@labels.untraced
def _note(exchange: http.Exchange, message: Message) -> bool:
    """Whether this is the last message of the answer."""
    kind = message["type"]
    if kind == "http.response.body":
        exchange.count(quiet.lookup(message, "body", b""))
        return not quiet.lookup(message, "more_body")
    if kind == "http.response.start":
        exchange.start(message["status"], quiet.lookup(message, "headers"))
    elif kind == "http.response.pathsend":
        _count_file(exchange, message)
        return True
    elif kind == "http.response.zerocopysend":
        _count_part_of_file(exchange, message)
        return not quiet.lookup(message, "more_body")
    return False


async def _serve_http(application: Application, scope: Message, receive: Any, send: Any, server: Server) -> Any:
    exchange, flags = _begin(application, scope, receive, server), 0

    async def counting_send(message: Message) -> Any:
        last = _note(exchange, message)
        sent = await send(message)
        if last:
            exchange.end()
        return sent

    try:
        return await unit.stepped(application(scope, receive, counting_send), [exchange.request])
    except BaseException as error:
        flags = unit.outcome(error)
        raise
    finally:
        if exchange.open:
            exchange.end(flags)


async def _serve_websocket(application: Application, scope: Message, receive: Any, send: Any, server: Server) -> Any:
    handshake = http.Exchange(http.begin("GET", scope["path"], application=application))
    descriptor = labels.untraced(arrivals.find_descriptor)(server, scope, receive)
    labels.untraced(arrivals.note)(handshake.request, server, descriptor)
    conversation = websocket.Conversation(handshake, descriptor)

    async def watching_receive() -> Message:
        conversation.listen()
        message: Message = await receive()
        if message["type"] == "websocket.receive":
            conversation.received()
        return message

    async def watching_send(message: Message) -> Any:
        kind = message["type"]
        if kind == "websocket.send":
            conversation.sent(quiet.lookup(message, "text") or quiet.lookup(message, "bytes"))
        elif handshake.open and kind in ("websocket.close", "websocket.http.response.start"):
            handshake.start(quiet.lookup(message, "status", 403), None)
        sent = await send(message)
        if kind == "websocket.accept":
            conversation.accept()
        return sent

    return await conversation.served(application(scope, watching_receive, watching_send))


def serve(
    application: Application, scope: Message, receive: Any, send: Any, server: Server = ANY_ASGI
) -> Awaitable[Any]:
    if not journal.is_open:  # a server may keep its wrapper when the session stops
        return application(scope, receive, send)
    if scope["type"] == "http":
        return _serve_http(application, scope, receive, send, server)
    if scope["type"] == "websocket":
        return _serve_websocket(application, scope, receive, send, server)
    return application(scope, receive, send)


def serve_once(application: Application, scope: Message, receive: Any, send: Any) -> Awaitable[Any]:
    """For middleware, which a hooked server or another layer of itself may be wrapping already."""
    if _is_watched(scope):
        return application(scope, receive, send)
    return serve(application, scope, receive, send)


@labels.untraced
def _is_watched(scope: Message) -> bool:
    # An outer layer may have accepted the socket already, which ended its handshake.
    return unit.current() is not None or (scope["type"] == "websocket" and websocket.current() is not None)


def hook_application(owner: type[Any]) -> None:
    """Make units of the requests to a framework's application class, for when no hooked server has."""
    original = owner.__call__
    path_words.add_framework(owner)

    @replaces(owner, "__call__")
    async def call(self: Any, scope: Message, receive: Any, send: Any) -> Any:
        if http.reach_framework() or _is_watched(scope):
            return await original(self, scope, receive, send)
        return await serve(original.__get__(self), scope, receive, send)
