"""Tornado: requests by their URL patterns, WebSocket messages, and the WSGI applications that it hosts."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from tbprof.agent import quiet
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces, route_application
from tbprof.agent.work import arrivals, http, path_words, queues, unit, urls, websocket, wsgi
from tbprof.agent.work.route_names import from_pattern
from tbprof.recording.writer import INTERRUPTED, RAISED

INTEGRATION = Integration("Tornado", tested="6.6")

_exchanges: dict[object, http.Exchange] = {}  # by connection, of which Tornado makes one for each request
_forget = partial(_exchanges.pop)
_SERVER = arrivals.Server(queues.LOOP, lambda connection, _: connection.stream.socket.fileno())


def _pattern(router: Any, handler_class: type, path: str) -> str | None:
    """Tornado does not keep the rule that it matched. Only regular expressions run here, and none of the program."""
    for rule in getattr(router, "rules", ()):
        regex = getattr(rule.matcher, "regex", None)
        if regex is None or regex.match(path):
            if regex is not None and rule.target is handler_class:
                return from_pattern(regex.pattern)
            if found := _pattern(rule.target, handler_class, path):
                return found
    return None


def _begin(handler: Any) -> tuple[object, http.Exchange | websocket.Conversation]:
    request, connection = handler.request, handler.request.connection
    headers, rule = request.headers, _pattern(handler.application.default_router, type(handler), request.path)
    upgrading = headers.get("Upgrade", "").lower() == "websocket"
    running = http.begin(request.method, http.unquote(request.path), http.PROBE_HEADER in headers, rule=rule)
    exchange = _exchanges[connection] = http.Exchange(running)
    descriptor = arrivals.find_descriptor(_SERVER, connection, None)
    arrivals.note(running, _SERVER, descriptor)
    if urls.wanted:
        urls.note(running, request.uri)
    return connection, websocket.Conversation(exchange, descriptor) if upgrading else exchange


def _learn_prefix(handler: Any) -> None:
    path_words.add(_pattern(handler.application.default_router, type(handler), handler.request.path) or "")


@INTEGRATION.on_import("tornado.web")
def _requests(module: Any) -> None:
    original, fallback = module.RequestHandler._execute, module.FallbackHandler

    @replaces(module.RequestHandler, "_execute")
    async def execute(self: Any, /, *args: Any, **keywords: Any) -> Any:
        # A fallback only passes the request on, to be served after this has returned.
        begun = INTEGRATION.ask(_learn_prefix if quiet.is_instance(self, fallback) else _begin, self)
        if begun is None:
            return await original(self, *args, **keywords)
        connection, watcher = begun
        try:
            return await watcher.served(original(self, *args, **keywords))
        finally:
            _forget(connection, None)


@INTEGRATION.on_import("tornado.http1connection")
def _responses(module: Any) -> None:
    owner = module.HTTP1Connection
    original_headers, original_write, original_finish = owner.write_headers, owner.write, owner.finish

    def start(exchange: http.Exchange, start_line: Any, headers: Any) -> None:
        exchange.start(start_line.code, [("Content-Type", headers.get("Content-Type", ""))])

    @replaces(owner, "write_headers")
    def write_headers(self: Any, start_line: Any, headers: Any, chunk: Any = None) -> Any:
        if self in _exchanges:
            INTEGRATION.ask(start, _exchanges[self], start_line, headers)
            _exchanges[self].count(chunk or b"")
        return original_headers(self, start_line, headers, chunk)

    @replaces(owner, "write")
    def write(self: Any, chunk: Any) -> Any:
        if self in _exchanges:
            _exchanges[self].count(chunk)
        return original_write(self, chunk)

    @replaces(owner, "finish")
    def finish(self: Any) -> None:
        original_finish(self)
        exchange, conversation = _forget(self, None), websocket.current()
        if exchange is not None:
            if conversation is not None and exchange.request.status == websocket.SWITCHING_PROTOCOLS:
                conversation.accept()
            exchange.end()


@INTEGRATION.on_import("tornado.websocket")
def _messages(module: Any) -> None:
    original, as_future = module.WebSocketProtocol._run_callback, module.gen.convert_yielded

    def is_message(protocol: Any, callback: object) -> bool:
        return isinstance(protocol.handler, module.WebSocketHandler) and callback == protocol.handler.on_message

    def deliver(protocol: Any, message: unit.Unit, on_message: Callable[..., Any], /, *args: Any) -> Any:
        before = getattr(protocol, "_message_bytes_out", 0)

        def finish(flags: int) -> None:
            message.size = getattr(protocol, "_message_bytes_out", 0) - before
            message.finish(flags)

        try:
            result = message.run(on_message, *args)
            if result is not None:
                result = message.run(as_future, result)  # as Tornado would next, but so that the task has the label
        except BaseException as error:
            finish(unit.outcome(error))
            raise
        if result is None:
            finish(0)
        else:
            result.add_done_callback(lambda done: finish(INTERRUPTED if done.cancelled() else _failure(done)))
        return result

    @replaces(module.WebSocketProtocol, "_run_callback")
    def run_callback(self: Any, callback: Any, *args: Any, **keywords: Any) -> Any:
        conversation = websocket.current()
        if conversation is not None and not keywords and INTEGRATION.ask(is_message, self, callback):
            buffered = INTEGRATION.ask(lambda: self.stream._read_buffer_size) or 0
            callback = partial(deliver, self, conversation.begin_message(buffered), callback)
        return original(self, callback, *args, **keywords)


def _failure(done: Any) -> int:
    return 0 if done.exception() is None else RAISED


@INTEGRATION.on_import("tornado.wsgi")
def _hosted(module: Any) -> None:
    route_application(module.WSGIContainer, "wsgi_application", ("tornado.wsgi",), wsgi.serve_once)
