"""What every HTTP server's requests have in common: their first name, their rule, and the size of their bodies."""

from __future__ import annotations

import re
import zlib
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from tbprof.agent import labels, quiet
from tbprof.agent.work import answers, catch_all, path_words, routes, unit
from tbprof.agent.work.unit import Unit
from tbprof.recording.masking.urls import MAX_PATH, fold_ids, known_method, mask_path
from tbprof.recording.writer import EMPTY, LONG_LIVED

T = TypeVar("T")

PROBE_HEADER = "x-tbprof-probe"  # on the requests by which tbprof asks whether the server is ready
WEBSOCKET = "WS"  # stands for the method, in the name of a message

_CACHED_PATHS = 1024
_ANSWERED = frozenset([101, *range(200, 300), 304])
_TINY = 100  # bytes: room for an empty answer in a gzip file that has a name
_GZIP = b"\x1f\x8b"
_MAY_BE_EMPTY = (b"{", b"[", _GZIP[:1])
_gunzip, _strip = partial(zlib.decompress, wbits=31), partial(bytes.strip)

# The first 17 characters of the content types of responses that need never end.
_STREAMS = ("text/event-stream", "multipart/x-mixed")
_BINARY_STREAMS = tuple(map(str.encode, _STREAMS))  # apart, as `python -bb` forbids comparing text with bytes
_LONG_POLL = re.compile(r"/(socket|engine)\.io/?$")
_ESCAPES = re.compile(r"(?:%[0-9a-fA-F]{2})+")

_recent_paths: dict[tuple[str, str, bool], tuple[routes.Route, int, str]] = {}


def unquote(path: str) -> str:
    """For a server that leaves that to its handlers. urllib is no module for the agent to import."""
    return _ESCAPES.sub(lambda run: bytes.fromhex(run[0].replace("%", "")).decode("utf-8", "replace"), path)


def _decoded(path: str, latin1: bool) -> str:
    return path.encode("latin-1", "replace").decode("utf-8", "replace") if latin1 else path


def _by_path(method: str, path: str) -> str:
    return f"{method} {mask_path(path, path_words.words)}"


def _learn_path(method: str, path: str, latin1: bool, routed: bool) -> tuple[routes.Route, int, str]:
    token = labels.enter(labels.PROFILER)
    try:
        text, known = _decoded(path, latin1), known_method(method)
        if routed:
            route = routes.unmatched(f"{known} {fold_ids(text)}")
        else:
            route = routes.named(routes.HTTP, _by_path(known, text), routes.BY_PATH)
        learnt = route, LONG_LIVED if method == "GET" and _LONG_POLL.search(text) else 0, known
        if len(_recent_paths) >= _CACHED_PATHS:
            _recent_paths.clear()
        if len(path) <= MAX_PATH:
            _recent_paths[method, path, routed] = learnt
        return learnt
    finally:
        labels.leave(token)


def begin(
    method: str, path: str, probe: bool = False, latin1: bool = False, rule: str | None = None, application: Any = None
) -> Unit:
    """Begin a request. Give the `application` if it may be no framework's, so that only the path can name this.

    Under a framework, a request without a `rule` has no route until the framework has matched one.
    """
    if probe:
        return Unit(routes.UNRECORDED, routes.UNRECORDED_RANK, method)
    if rule:
        method = known_method(method)
        return Unit(routes.named(routes.HTTP, f"{method} {rule}", routes.BY_RULE), routes.BY_RULE, method)
    routed = application is None or path_words.has_framework(application)
    learnt = quiet.lookup(_recent_paths, (method, path, routed)) or _learn_path(method, path, latin1, routed)
    request = Unit(learnt[0], routes.BY_PATH, learnt[2])
    request.flags = learnt[1]
    if routed and application is not None and not path_words.is_framework(application):
        request.path = path, latin1
    return request


def reach_framework() -> bool:
    """Tell the running request, if there is one, that a framework's patterns decide its name from here on."""
    request = unit.current()
    if request is not None:
        request.path = None
    return request is not None


def name_if_answered(request: Unit) -> None:
    """Name by its path a request that another application, mounted beside the framework's, has served."""
    path, request.path = request.path, None
    if path and request.rank == routes.BY_PATH and request.method != "OPTIONS" and request.status in _ANSWERED:
        token = labels.enter(labels.PROFILER)
        name = _by_path(request.method, _decoded(*path))
        labels.leave(token)
        request.move_to(routes.named(routes.HTTP, name, routes.BY_PATH))


@labels.untraced
def name_by_rule(ask: Callable[..., Any], find_rule: Callable[..., str | None], /, *args: Any) -> Unit | None:
    """Name the running request after the pattern that a framework has matched, if that is the first to match one.

    `ask` is the integration's, and `find_rule(request, *args)` gives the pattern. Returns the request.
    """
    request = unit.current()
    if request is None or request.rank >= routes.BY_RULE or not request.method:
        return request
    if rule := ask(find_rule, request, *args):
        request.rename(request.route.unit_kind, f"{request.method} {rule}", routes.BY_RULE)
    return request


def _note_view(request: Unit, find_view: Callable[..., tuple[object, str]], args: tuple[Any, ...]) -> None:
    handler, path = find_view(*args)
    if answers.lacks_handler(request):
        answers.describe_handler(request, handler)
    if catch_all.takes_any_path(request.route.route):
        catch_all.await_template(request, path)


@labels.untraced
def note_view(ask: Callable[..., Any], find_view: Callable[..., tuple[object, str]], /, *args: Any) -> None:
    """Call after `name_by_rule`. `find_view(*args)` gives the function that will answer, and the request's path."""
    request = unit.current()
    if request is None or request.rank != routes.BY_RULE:
        return
    if answers.lacks_handler(request) or catch_all.takes_any_path(request.route.route):
        ask(_note_view, request, find_view, args)


class Exchange:
    """Watches the answer to one request go by, and ends the request once."""

    __slots__ = ("_chunks", "_headers", "_opening", "open", "request")

    def __init__(self, request: Unit) -> None:
        self.request = request
        self.open = True
        self._opening = b""
        self._chunks = 0
        self._headers: list[Any] | None = None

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
            self._headers = headers if headers.__class__ is list else None
            for _, value in headers if headers.__class__ is list else ():
                if value[:17] in (_STREAMS if quiet.is_instance(value, str) else _BINARY_STREAMS):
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
                self._chunks += 1
                if request.size < _TINY:
                    self._opening += chunk
            except TypeError:  # the server will complain of it
                pass

    @labels.untraced_method
    def end(self, flags: int = 0) -> None:
        if self.open:
            self.open = False
            if self.request.path is not None:
                name_if_answered(self.request)
            if self._opening[:1] in _MAY_BE_EMPTY and self.request.size < _TINY and _is_empty(self._opening):
                flags |= EMPTY
            headers, self._headers = self._headers, None
            if self.request.size >= answers.LARGE or self._chunks >= answers.MANY_CHUNKS:
                answers.note(self.request, self._chunks, _is_compressed(headers))
            self.request.finish(flags)


def _is_compressed(headers: list[Any] | None) -> bool | None:
    try:
        names = [name.decode("latin-1") if name.__class__ is bytes else name for name, _ in headers or ()]
        return None if headers is None else "content-encoding" in map(str.lower, names)
    except (TypeError, ValueError):  # the server has complained of it
        return None


def _is_empty(body: bytes) -> bool:
    if body[:2] == _GZIP:
        try:
            body = _gunzip(body)
        except zlib.error:
            return False
    return _strip(body) in (b"{}", b"[]")
