"""aiohttp's server: requests by their URL patterns, and WebSocket messages."""

from __future__ import annotations

from functools import partial
from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces
from tbprof.agent.work import arrivals, http, queues, unit, urls, websocket

INTEGRATION = Integration("aiohttp", tested="3.14")

_exchanges: dict[int, http.Exchange] = {}  # by the id of the request, which is a mapping
_id = partial(id)
_SERVER = arrivals.Server(queues.LOOP, lambda request, _: arrivals.descriptor_of_transport(request.transport))


def _begin(request: Any) -> tuple[http.Exchange, http.Exchange | websocket.Conversation]:
    headers = request.headers
    upgrading = headers.get("Upgrade", "").lower() == "websocket"
    exchange = http.Exchange(http.begin(request.method, request.path, http.PROBE_HEADER in headers))
    _exchanges[id(request)] = exchange
    descriptor = arrivals.find_descriptor(_SERVER, request, None)
    arrivals.note(exchange.request, _SERVER, descriptor)
    if urls.wanted:
        urls.note(exchange.request, request.raw_path, "utf-8")
    return exchange, websocket.Conversation(exchange, descriptor) if upgrading else exchange


def _read_answer(exchange: http.Exchange, response: Any) -> None:
    # Not `body_length`, which counts the headers too.
    exchange.start(response.status, None)
    if not exchange.request.size and response.status not in (204, 304):
        body = getattr(response, "_compressed_body", None) or getattr(response, "body", None)
        if isinstance(body, bytes | bytearray):
            exchange.count(body)
        else:
            exchange.add(response.content_length or 0)


@INTEGRATION.on_import("aiohttp.web_protocol")
def _requests(module: Any) -> None:
    original = module.RequestHandler._handle_request

    async def answer(exchange: http.Exchange, handling: Any) -> Any:
        outcome = await handling
        if exchange.open:
            INTEGRATION.ask(lambda: _read_answer(exchange, outcome[0]))
        return outcome

    @replaces(module.RequestHandler, "_handle_request")
    async def handle_request(self: Any, request: Any, *args: Any) -> Any:
        begun = INTEGRATION.ask(_begin, request)
        if begun is None:
            return await original(self, request, *args)
        exchange, watcher = begun
        try:
            return await watcher.served(answer(exchange, original(self, request, *args)))
        finally:
            del _exchanges[_id(request)]


def _rule(request: unit.Unit, match: Any) -> str | None:
    resource = match.route.resource
    if resource is None:
        return None
    return f"{resource.canonical}/{{filename}}" if "directory" in resource.get_info() else resource.canonical or "/"


@INTEGRATION.on_import("aiohttp.web_urldispatcher")
def _rules(module: Any) -> None:
    original = module.UrlMappingMatchInfo.freeze

    @replaces(module.UrlMappingMatchInfo, "freeze")
    def freeze(self: Any) -> None:
        original(self)
        http.name_by_rule(INTEGRATION.ask, _rule, self)


def _count_chunk(response: Any, data: bytes) -> None:
    if (exchange := _exchanges.get(id(response._req))) is not None:
        exchange.start(response.status, [("Content-Type", response.content_type)])
        exchange.count(data)


@INTEGRATION.on_import("aiohttp.web_response")
def _streams(module: Any) -> None:
    original = module.StreamResponse.write

    @replaces(module.StreamResponse, "write")
    async def write(self: Any, data: bytes) -> None:
        INTEGRATION.ask(_count_chunk, self, data)
        await original(self, data)


@INTEGRATION.on_import("aiohttp.web_ws")
def _messages(module: Any) -> None:
    owner, with_data = module.WebSocketResponse, (module.WSMsgType.TEXT, module.WSMsgType.BINARY)
    original_prepare, original_receive = owner.prepare, owner.receive

    @replaces(owner, "prepare")
    async def prepare(self: Any, request: Any) -> Any:
        writer = await original_prepare(self, request)
        if (conversation := websocket.current()) is not None:
            conversation.accept()
        return writer

    @replaces(owner, "receive")
    async def receive(self: Any, *args: Any, **keywords: Any) -> Any:
        conversation = websocket.current()
        if conversation is not None:
            conversation.listen()
        message = await original_receive(self, *args, **keywords)
        if conversation is not None and message.type in with_data:
            conversation.received()
        return message

    for name in ("send_str", "send_bytes"):
        _count_replies(owner, name)


def _count_replies(owner: type, name: str) -> None:
    original = getattr(owner, name)

    @replaces(owner, name)
    async def send(self: Any, data: Any, *args: Any, **keywords: Any) -> None:
        await original(self, data, *args, **keywords)
        if (conversation := websocket.current()) is not None:
            conversation.sent(data)
