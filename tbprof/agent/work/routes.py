"""The names that units of work go by, in tables of bounded size."""

from __future__ import annotations

from tbprof.agent import journal, labels, quiet

HTTP, MESSAGE, RERUN, CALLBACK = "http", "message", "rerun", "callback"  # the kinds of unit

# How much a name tells. A unit takes a new name only if that tells more than the one that it has.
BY_PATH = 0  # a URL's path, with its ids folded
BY_RULE = 20  # the framework's own pattern
BY_DETAIL = 30  # that, and what was asked of it
BY_SCRIPT = 40
BY_FUNCTION = 50
_FINAL = 1000

MAX_ROUTES = 200  # of paths, and again of all other names, so that stray URLs cannot crowd out real routes
OTHER = "(other)"


class Route(labels.Activity):
    """The activity of all units of one name."""

    def __init__(self, unit_kind: str, name: str) -> None:
        self.unit_kind = unit_kind
        super().__init__("requests", name)

    def describe(self) -> None:
        journal.add("activity", tag=self.tag, kind=self.kind, route=self.route, unit=self.unit_kind)


class _Unrecorded(Route):
    def __init__(self) -> None:
        self.tag, self.route, self.unit_kind = labels.PROFILER, "", HTTP


UNRECORDED = _Unrecorded()  # for work that tbprof itself asked for
UNRECORDED_RANK = _FINAL

_by_path: dict[str, Route] = {}
_by_name: dict[str, Route] = {}


def named(kind: str, name: str, rank: int) -> Route:
    table = _by_path if rank == BY_PATH else _by_name
    return quiet.lookup(table, name) or _add(table, kind, name)


def _add(table: dict[str, Route], kind: str, name: str) -> Route:
    token = labels.enter(labels.PROFILER)
    try:
        labels.end_startup()
        if len(table) >= MAX_ROUTES:
            kind, name = HTTP, OTHER
        return table.get(name) or table.setdefault(name, Route(kind, name))
    finally:
        labels.leave(token)
