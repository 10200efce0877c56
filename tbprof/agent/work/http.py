"""What every HTTP server's requests have in common: their first name, their rule, and the size of their bodies."""

from __future__ import annotations

import re
import zlib
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from tbprof.agent import labels, quiet
from tbprof.agent.work import routes, unit
from tbprof.agent.work.route_names import MAX_PATH, fold_path
from tbprof.agent.work.unit import Unit
from tbprof.recording.writer import EMPTY, LONG_LIVED

T = TypeVar("T")

PROBE_HEADER = "x-tbprof-probe"  # on the requests by which tbprof asks whether the server is ready
WEBSOCKET = "WS"  # stands for the method, in the name of a message

_CACHED_PATHS = 1024
_TINY = 100  # bytes: room for an empty answer in a gzip file that has a name
_GZIP = b"\x1f\x8b"
_MAY_BE_EMPTY = (b"{", b"[", _GZIP[:1])
_gunzip, _strip = partial(zlib.decompress, wbits=31), partial(bytes.strip)

# The first 17 characters of the content types of responses that need never end.
_STREAMS = ("text/event-stream", "multipart/x-mixed", b"text/event-stream", b"multipart/x-mixed")
_LONG_POLL = re.compile(r"/(socket|engine)\.io/?$")
_ESCAPES = re.compile(r"(?:%[0-9a-fA-F]{2})+")

_recent_paths: dict[tuple[str, str], tuple[routes.Route, int]] = {}


def unquote(path: str) -> str:
    """For a server that leaves that to its handlers. urllib is no module for the agent to import."""
    return _ESCAPES.sub(lambda run: bytes.fromhex(run[0].replace("%", "")).decode("utf-8", "replace"), path)


def _learn_path(method: str, path: str, latin1: bool) -> tuple[routes.Route, int]:
    token = labels.enter(labels.PROFILER)
    try:
        text = path.encode("latin-1", "replace").decode("utf-8", "replace") if latin1 else path
        route = routes.named(routes.HTTP, f"{method[:20]} {fold_path(text)}", routes.BY_PATH)
        learnt = route, LONG_LIVED if method == "GET" and _LONG_POLL.search(text) else 0
        if len(_recent_paths) >= _CACHED_PATHS:
            _recent_paths.clear()
        if len(path) <= MAX_PATH:
            _recent_paths[method, path] = learnt
        return learnt
    finally:
        labels.leave(token)


def begin(method: str, path: str, probe: bool = False, latin1: bool = False, rule: str | None = None) -> Unit:
    """Begin a request. Without a `rule` it is named by its path, until a framework knows better."""
    if probe:
        return Unit(routes.UNRECORDED, routes.UNRECORDED_RANK, method)
    if rule:
        return Unit(routes.named(routes.HTTP, f"{method[:20]} {rule}", routes.BY_RULE), routes.BY_RULE, method)
    route, flags = quiet.lookup(_recent_paths, (method, path)) or _learn_path(method, path, latin1)
    request = Unit(route, routes.BY_PATH, method)
    request.flags = flags
    return request


@labels.untraced
def name_by_rule(ask: Callable[..., Any], find_rule: Callable[..., str | None], /, *args: Any) -> Unit | None:
    """Name the running request after the pattern that a framework has matched, if that is the first to match one.

    `ask` is the integration's, and `find_rule(request, *args)` gives the pattern. Returns the request.
    """
    request = unit.current()
    if request is None or request.rank >= routes.BY_RULE or not request.method:
        return request
    if rule := ask(find_rule, request, *args):
        request.rename(request.route.unit_kind, f"{request.method[:20]} {rule}", routes.BY_RULE)
    return request


class Exchange:
    """Watches the answer to one request go by, and ends the request once."""

    __slots__ = ("_opening", "open", "request")

    def __init__(self, request: Unit) -> None:
        self.request = request
        self.open = True
        self._opening = b""

    async def served(self, handler: Awaitable[T]) -> T:
        """Await the handler of the request, which ends with it if not before."""
        flags = 0
        try:
            return await unit.stepped(handler, [self.request])
        except BaseException as error:
            flags = unit.outcome(error)
            raise
        finally:
            if self.open:
                self.end(flags)

    @labels.untraced_method
    def start(self, status: Any, headers: Any) -> None:
        try:
            self.request.status = int(status)
            # Any other iterable might be used up.
            for _, value in headers if headers.__class__ is list else ():
                if value[:17] in _STREAMS:
                    self.request.flags |= LONG_LIVED
        except (TypeError, ValueError):  # the server will complain of it
            pass

    def add(self, size: int) -> None:
        """Count bytes that do not go by, such as those of a file."""
        if self.request.method != "HEAD":
            self.request.size += size

    @labels.untraced_method
    def count(self, chunk: Any) -> None:
        request = self.request
        if request.method != "HEAD":
            try:
                request.size += quiet.length(chunk)
                if request.size < _TINY:
                    self._opening += chunk
            except TypeError:  # the server will complain of it
                pass

    @labels.untraced_method
    def end(self, flags: int = 0) -> None:
        if self.open:
            self.open = False
            if self._opening[:1] in _MAY_BE_EMPTY and self.request.size < _TINY and _is_empty(self._opening):
                flags |= EMPTY
            self.request.finish(flags)


def _is_empty(body: bytes) -> bool:
    if body[:2] == _GZIP:
        try:
            body = _gunzip(body)
        except zlib.error:
            return False
    return _strip(body) in (b"{}", b"[]")
