"""One request from start to finish, and the bounded table of routes. Runs on the program's threads, so it is quiet."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

from tbprof.agent import journal, labels, quiet, threads
from tbprof.agent.labels import Activity
from tbprof.agent.work.route_names import fold_path
from tbprof.recording.writer import EMPTY, UNFINISHED

MAX_ROUTES = 200  # of folded paths, and again of framework rules, so that stray URLs cannot crowd out real routes
OTHER = "(other)"
PROBE_HEADER = "x-tbprof-probe"

_CACHED_PATHS = 1024
_EMPTY_JSON = (b"{}", b"[]")
_GZIP_OF_TWO_BYTES = (b"\x1f\x8b", b"\x02\x00\x00\x00")  # the magic number, and the length in the trailer

_variable: ContextVar[Unit | None] = ContextVar("tbprof.request", default=None)
current = partial(_variable.get)
enter = partial(_variable.set)
leave = partial(_variable.reset)

_paths: dict[str, Activity] = {}
_rules: dict[str, Activity] = {}
_recent_paths: dict[tuple[str, str], Activity] = {}
_in_flight: dict[Unit, bool] = {}
_claim = partial(_in_flight.pop)


class _Unrecorded(Activity):
    def __init__(self) -> None:
        self.tag = labels.PROFILER
        self.route = ""


_PROBE = _Unrecorded()


def _activity(table: dict[str, Activity], route: str) -> Activity:
    if route not in table:
        if len(table) >= MAX_ROUTES:
            route = OTHER
        if route not in table:
            table.setdefault(route, Activity("requests", route))
    return table[route]


def _path_activity(method: str, path: str, latin1: bool) -> Activity:
    token = labels.enter(labels.PROFILER)
    try:
        labels.end_startup()
        text = path.encode("latin-1", "replace").decode("utf-8", "replace") if latin1 else path
        activity = _activity(_paths, f"{method[:20]} {fold_path(text)}")
        if len(_recent_paths) >= _CACHED_PATHS:
            _recent_paths.clear()
        _recent_paths[method, path] = activity
        return activity
    finally:
        labels.leave(token)


class Unit:
    __slots__ = ("activity", "first_activity", "flags", "method", "role", "size", "start", "status", "thread")

    def __init__(self, method: str, path: str, *, probe: bool, latin1: bool = False) -> None:
        self.method = method
        self.status = self.size = self.flags = 0
        self.activity: Activity = _PROBE
        if not probe:
            self.activity = quiet.lookup(_recent_paths, (method, path)) or _path_activity(method, path, latin1)
        self.first_activity = self.activity
        self.thread = quiet.thread_id()
        self.role = threads.current_role()
        self.start = quiet.now()
        if not probe:
            _in_flight[self] = True

    @property
    def in_flight(self) -> bool:
        return self in _in_flight

    def follow_rule(self, describe: Callable[..., str | None], *args: Any) -> None:
        """Rename the request to `describe(*args)`, now that the framework has routed it."""
        if self.activity is _PROBE:
            return
        token = labels.enter(labels.PROFILER)
        try:
            rule = describe(*args)
            if rule:
                self.activity = _activity(_rules, f"{self.method[:20]} {rule}")
        except Exception:  # an unfamiliar framework version: the folded path will do
            pass
        finally:
            labels.leave(token)

    def count(self, chunk: Any) -> None:
        try:
            size = quiet.length(chunk)
        except TypeError:  # the server will complain of it
            return
        tiny_opening = 0 < size < 32 and not self.size and quiet.is_instance(chunk, bytes)
        if tiny_opening and (chunk in _EMPTY_JSON or (chunk[:2], chunk[-4:]) == _GZIP_OF_TWO_BYTES):
            self.flags |= EMPTY
        self.size += size

    def finish(self, flags: int = 0) -> None:
        """Only the first call counts."""
        ended = quiet.now()
        if not _claim(self, False):
            return
        route, first = self.activity.route, self.first_activity
        if route not in first.served_routes:
            # Work done before routing belongs to the rule, if this folded path only ever leads to one.
            token = labels.enter(labels.PROFILER)
            first.served_routes.add(route)
            journal.add("served", tag=first.tag, route=route)
            labels.leave(token)
        size = 0 if self.method == "HEAD" else self.size
        row = (self.thread, self.role, route, self.start, ended - self.start, self.status, size, self.flags | flags)
        journal.add_request(row)


def cut_short() -> None:
    """Record the requests that the end of the process interrupts."""
    for request in list(_in_flight):
        request.finish(UNFINISHED)


def forget() -> None:
    """A forked child must not finish its parent's requests a second time."""
    _in_flight.clear()
