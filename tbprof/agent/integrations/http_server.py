"""Handlers written straight on the standard library's http.server: each call of a `do_GET` or its like is a request.

The WSGI servers that build on it have no such method, so they pay nothing for this.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import Moved, assign, replace_function
from tbprof.agent.work import arrivals, http, unit, urls

INTEGRATION = Integration("http.server", tested="of Python 3.10 to 3.15")

_METHODS = tuple(f"do_{method}" for method in ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"))
_drop = partial(dict.pop)
_SERVER = arrivals.Server(None, lambda handler, _: arrivals.descriptor_of(handler.connection))


def _read_output(exchange: http.Exchange, data: Any) -> None:
    """The head of an answer is written in one piece."""
    if exchange.request.status < 200 and bytes(data[:7]) == b"HTTP/1.":
        head, _, data = bytes(data).partition(b"\r\n\r\n")
        headers = [line.partition(b": ")[::2] for line in head.split(b"\r\n")]
        exchange.start(head[9:12], headers)
    exchange.count(data)


def _write(exchange: http.Exchange, write: Callable[[Any], Any], data: Any) -> Any:
    written = write(data)
    INTEGRATION.ask(_read_output, exchange, data)
    return written


def _begin(handler: Any) -> tuple[http.Exchange, dict[str, Any]] | None:
    output = vars(handler.wfile)
    if "write" in output:  # the program has its own designs on it
        return None
    path = http.unquote(handler.path.partition("?")[0])
    probe = http.PROBE_HEADER in handler.headers
    exchange = http.Exchange(http.begin(handler.command, path, probe, application=type(handler)))
    arrivals.note(exchange.request, _SERVER, arrivals.find_descriptor(_SERVER, handler, None))
    if urls.wanted:
        urls.note(exchange.request, handler.path)
    output["write"] = partial(_write, exchange, handler.wfile.write)
    return exchange, output


def _hook(owner: type, name: str, original: FunctionType) -> None:
    def do(self: Any, /, *args: Any, **keywords: Any) -> Any:
        begun = INTEGRATION.ask(_begin, self) if unit.current() is None else None
        if begun is None:
            return original(self, *args, **keywords)
        (exchange, output), flags = begun, 0
        try:
            return exchange.request.run(original, self, *args, **keywords)
        except BaseException as error:
            flags = unit.outcome(error)
            raise
        finally:
            _drop(output, "write", None)
            exchange.end(flags)

    replace_function(owner, name, do)


def _hook_class(owner: type) -> None:
    for name in _METHODS:
        method = getattr(owner, name, None)
        if isinstance(method, FunctionType) and method.__globals__ is not globals():
            _hook(owner, name, method)


@INTEGRATION.on_import("http.server")
def _handlers(module: Any) -> None:
    base = module.BaseHTTPRequestHandler
    if not hasattr(base, "flush_headers"):
        raise Moved("BaseHTTPRequestHandler has no flush_headers")

    def init_subclass(cls: type, /, **keywords: Any) -> None:
        super(base, cls).__init_subclass__(**keywords)
        INTEGRATION.ask(_hook_class, cls)

    assign(base, "__init_subclass__", classmethod(init_subclass))
    for handler in base.__subclasses__():
        _hook_class(handler)
