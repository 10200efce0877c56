"""`--keep-urls`: stores the path and query of each route's slowest requests, so that one can be replayed."""

from __future__ import annotations

import re
from collections import deque

from tbprof.agent import journal, quiet
from tbprof.agent.work.unit import Unit
from tbprof.recording.writer import LONG_LIVED

_SLOWEST = 3  # of each route, in each period
_PERIOD_NANOSECONDS = 60 * 10**9
_LONGEST = 8192  # characters, which is the most that usual servers take
_UNSAFE_IN_A_PATH = re.compile(rb"[^\w/~.!$&'()*+,;=:@-]")
_UNSAFE = re.compile(rb"[^!-~]")

wanted = False  # callers test this first, so that a request pays nothing otherwise
_ended: deque[tuple[int, str, int, str]] = deque()  # latency, route, start, and what it asked for
_stored: dict[str, list[int]] = {}  # by route, the longest latencies of this period
_period = 0


def _escaped(unsafe: re.Pattern[bytes], data: bytes) -> str:
    return unsafe.sub(lambda found: b"%%%02X" % found[0][0], data).decode()


def _at_end(request: Unit, target: str) -> None:
    if target and not request.flags & LONG_LIVED:
        _ended.append((quiet.now() - request.start, request.route.route, request.start, target))


def note(request: Unit, target: str, encoding: str = "latin-1") -> None:
    """`target` is as the client sent it. Call this untraced, or under PROFILER."""
    if len(target) <= _LONGEST:
        request.state(_at_end, lambda: _escaped(_UNSAFE, target.encode(encoding, "replace")))


def note_parts(request: Unit, path: bytes, query: bytes) -> None:
    """For a server that has undone the escapes of the path."""
    note(request, _escaped(_UNSAFE_IN_A_PATH, path) + ("?" + query.decode("latin-1") if query else ""))


def write_running(request: Unit) -> None:
    if wanted and (target := request.state(_at_end, str)):
        journal.add("urls", rows=[(request.route.route, request.start, target)])


def write() -> None:
    """At the end of each step."""
    global _period
    if _period != quiet.now() // _PERIOD_NANOSECONDS:
        _period = quiet.now() // _PERIOD_NANOSECONDS
        _stored.clear()
    rows = []
    for latency, route, start, target in sorted((_ended.popleft() for _ in range(len(_ended))), reverse=True):
        longest = _stored.get(route, [])
        if len(longest) < _SLOWEST or latency > longest[0]:
            _stored[route] = sorted([*longest, latency])[-_SLOWEST:]
            rows.append((route, start, target))
    if rows:
        journal.add("urls", rows=rows)


def forget() -> None:
    _ended.clear()
    _stored.clear()
