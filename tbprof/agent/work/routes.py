"""The names that units of work go by, in tables of bounded size."""

from __future__ import annotations

from tbprof.agent import journal, labels, quiet
from tbprof.recording.masking.urls import BEFORE_ROUTING, NO_ROUTE
from tbprof.recording.masking.urls import OTHER as OTHER

HTTP, MESSAGE, RERUN, CALLBACK = "http", "message", "rerun", "callback"  # the kinds of unit

# How much a name tells. A unit takes a new name only if that tells more than the one that it has.
BY_PATH = 0  # a URL's path, with all masked but the program's own words
BY_RULE = 20  # the framework's own pattern
BY_DETAIL = 30  # that, and what was asked of it
BY_SCRIPT = 40
BY_FUNCTION = 50
FINAL = 1000

# Clients choose paths, and the program chooses all other names. So stray URLs cannot crowd out its routes.
MAX_PATHS = 1_000
MAX_ROUTES = 10_000
_MAX_UNMATCHED = 200


class Route(labels.Activity):
    """The activity of all units of one name."""

    def __init__(self, unit_kind: str, name: str) -> None:
        self.unit_kind = unit_kind
        super().__init__("requests", name)

    def describe(self) -> None:
        journal.add("activity", tag=self.tag, kind=self.kind, route=self.route, unit=self.unit_kind)

    def twin(self) -> Route:
        """One with the same meaning and another tag."""
        twin = object.__new__(type(self))
        Route.__init__(twin, self.unit_kind, self.route)
        return twin


class _Unrecorded(Route):
    def __init__(self) -> None:
        self.tag, self.route, self.unit_kind = labels.PROFILER, "", HTTP


UNRECORDED = _Unrecorded()  # for work that tbprof itself asked for
UNRECORDED_RANK = FINAL


class _Unmatched(Route):
    """For requests that their framework has yet to match, and may never.

    Each path has a tag of its own, so that the work done before the match can go to the route that the path leads to.
    """

    def __init__(self) -> None:
        super().__init__(HTTP, NO_ROUTE)

    def describe(self) -> None:
        journal.add("activity", tag=self.tag, kind=self.kind, route=BEFORE_ROUTING, unit=HTTP)


_by_path: dict[str, Route] = {}
_by_name: dict[str, Route] = {}
_unmatched: dict[str, Route] = {}
_blocks: dict[str, Route] = {}


def named(kind: str, name: str, rank: int) -> Route:
    table = _by_path if rank == BY_PATH else _by_name
    return quiet.lookup(table, name) or _add(table, kind, name)


def of_block(kind: str, name: str) -> Route:
    """For a block or a test. Unlike a request, it does not show that start-up is over. Call under PROFILER."""
    if name not in _blocks and len(_blocks) >= MAX_ROUTES:
        name = OTHER
        if OTHER not in _blocks:
            journal.note("routes", f"A process reached the limit of {MAX_ROUTES:,} {kind}s. Later ones share {OTHER}.")
    return _blocks.get(name) or _blocks.setdefault(name, Route(kind, name))


def forget_blocks() -> list[Route]:
    forgotten = list(_blocks.values())
    _blocks.clear()
    return forgotten


def unmatched(key: str) -> Route:
    """`key` tells paths apart, and is never written. Call under PROFILER."""
    labels.end_startup()
    if key not in _unmatched and len(_unmatched) >= _MAX_UNMATCHED:
        key = ""
    return _unmatched.get(key) or _unmatched.setdefault(key, _Unmatched())


def _add(table: dict[str, Route], kind: str, name: str) -> Route:
    token = labels.enter(labels.PROFILER)
    try:
        labels.end_startup()
        limit, what = (MAX_PATHS, "paths") if table is _by_path else (MAX_ROUTES, "routes")
        if len(table) >= limit:
            kind, name = HTTP, OTHER
            if OTHER not in table:
                journal.note("routes", f"A process reached the limit of {limit:,} {what}. Later ones share {OTHER}.")
        return table.get(name) or table.setdefault(name, Route(kind, name))
    finally:
        labels.leave(token)
