"""What every HTTP server's requests have in common: their first name, their rule, and the size of their bodies."""

from __future__ import annotations

import zlib
from functools import partial
from typing import Any

from tbprof.agent import labels, quiet
from tbprof.agent.work import routes
from tbprof.agent.work.route_names import fold_path
from tbprof.agent.work.unit import Unit
from tbprof.recording.writer import EMPTY

PROBE_HEADER = "x-tbprof-probe"  # on the requests by which tbprof asks whether the server is ready
WEBSOCKET = "WS"  # stands for the method, in the name of a message

_CACHED_PATHS = 1024
_TINY = 100  # bytes: room for an empty answer in a gzip file that has a name
_GZIP = b"\x1f\x8b"
_MAY_BE_EMPTY = (b"{", b"[", _GZIP[:1])
_gunzip, _strip = partial(zlib.decompress, wbits=31), partial(bytes.strip)

_recent_paths: dict[tuple[str, str], routes.Route] = {}


def _route_of(method: str, path: str, latin1: bool) -> routes.Route:
    token = labels.enter(labels.PROFILER)
    try:
        text = path.encode("latin-1", "replace").decode("utf-8", "replace") if latin1 else path
        kind = routes.MESSAGE if method == WEBSOCKET else routes.HTTP
        route = routes.named(kind, f"{method[:20]} {fold_path(text)}", routes.BY_PATH)
        if len(_recent_paths) >= _CACHED_PATHS:
            _recent_paths.clear()
        _recent_paths[method, path] = route
        return route
    finally:
        labels.leave(token)


def begin(method: str, path: str, probe: bool = False, latin1: bool = False) -> Unit:
    """Begin a request, named by its path until a framework knows better. WSGI spells paths in Latin-1."""
    if probe:
        return Unit(routes.UNRECORDED, routes.UNRECORDED_RANK, method)
    route = quiet.lookup(_recent_paths, (method, path)) or _route_of(method, path, latin1)
    return Unit(route, routes.BY_PATH, method)


def follow_rule(request: Unit, rule: str | None, rank: int = routes.BY_RULE) -> None:
    """Name the request after the pattern that the framework matched, if it matched one."""
    if rule and request.method:
        request.rename(request.route.unit_kind, f"{request.method[:20]} {rule}", rank)


class Exchange:
    """Watches the answer to one request go by, and ends the request once."""

    __slots__ = ("_opening", "open", "request")

    def __init__(self, request: Unit) -> None:
        self.request = request
        self.open = True
        self._opening = b""

    def count(self, chunk: Any) -> None:
        request = self.request
        if request.method != "HEAD":
            try:
                request.size += quiet.length(chunk)
                if request.size < _TINY:
                    self._opening += chunk
            except TypeError:  # the server will complain of it
                pass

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
