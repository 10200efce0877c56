"""Latencies by route. A route is the name of a unit of work, of any kind."""

import math
from array import array
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import accumulate
from operator import add
from typing import Any, NamedTuple, overload

from tbprof.model import CALLBACK, HTTP, MESSAGE, RERUN, Profile, RouteTotal, Split, Unit
from tbprof.model.long_runs import rounded_latency

_NOUNS = {
    HTTP: "request",
    MESSAGE: "message",
    RERUN: "rerun",
    CALLBACK: "callback",
    "block": "block",
    "cell": "cell",
    "test": "test",
}
_LONGEST = 2**63 - 1
_ADDED_UP = ("requests", "errors", "empty", "unfinished", "interrupted", "streams", "size", "total", "waited", "queued")


def _by_nearest_rank(ascending: Sequence[int], percent: float) -> int:
    return ascending[max(math.ceil(len(ascending) * percent / 100) - 1, 0)]


class RouteRow(NamedTuple):
    name: str  # "GET /data/runs", "rerun app.py"
    kind: str
    requests: int
    errors: int
    empty: int
    unfinished: int
    interrupted: int
    streams: int
    size: int
    total: int
    first: int  # 0 if it is warm
    steady: Sequence[int]  # every latency but the first, in ascending order
    split: Split | None  # of the total, if every unit has one
    waited: int  # the total without the profiler's cost, and without streams
    usual: int  # the median of the steady latencies without the profiler's cost, or else the first's
    queued: int  # the part of the total that went by in queues, without what tracing added to those
    is_warm: bool = False  # its first call came before the window

    @property
    def first_call(self) -> int | None:
        return None if self.is_warm else self.first

    @property
    def method(self) -> str:
        method, space, _ = self.name.partition(" ")
        return method if self.kind in (HTTP, MESSAGE) and space and method.isupper() else ""

    @property
    def is_mixed(self) -> bool:
        """Whether its units may have nothing in common, so that none of them is usual, and none the first."""
        return self.path.startswith(("(other)", "(no route)"))

    @property
    def path(self) -> str:
        return self.name.removeprefix(self.method + " ") if self.method else self.name

    @property
    def noun(self) -> str:
        return _NOUNS.get(self.kind, "unit")

    @property
    def is_stream(self) -> bool:
        return self.streams == self.requests

    def percentile(self, percent: float) -> int | None:
        """By nearest rank, so it is a latency that happened. None when only the first call did."""
        return _by_nearest_rank(self.steady, percent) if self.steady else None


class _Tally:
    def __init__(self, first: Unit) -> None:
        self._first = first
        self._latencies, self._waits = array("q"), array("q")
        # Errors, empty, unfinished, interrupted, streams, size, the time waited, and that in queues.
        self._sums = [0] * 8
        self._split: list[int] | None = [0] * len(Split._fields)
        self._count(first)

    def _count(self, unit: Unit) -> None:
        outcome = (unit.failed, unit.empty, unit.unfinished, unit.interrupted, unit.stream)
        self._sums = list(map(add, self._sums, (*outcome, unit.size, 0 if unit.stream else unit.waited, unit.queued)))
        self._split = list(map(add, self._split, unit.split)) if self._split and unit.split else None

    def add(self, unit: Unit) -> None:
        self._count(unit)
        if unit.start < self._first.start:
            unit, self._first = self._first, unit
        self._latencies.append(unit.duration)
        self._waits.append(unit.waited)

    def row(self, *, is_warm: bool) -> RouteRow:
        first = self._first
        if is_warm:
            self._latencies.append(first.duration)
            self._waits.append(first.waited)
        errors, empty, unfinished, interrupted, streams, size, waited, queued = self._sums
        steady = array("q", sorted(self._latencies))
        return RouteRow(
            first.route,
            first.kind,
            len(steady) + (not is_warm),
            *(errors, empty, unfinished, interrupted, streams, size),
            total=sum(steady) + first.duration * (not is_warm),
            first=first.duration * (not is_warm),
            steady=steady,
            split=Split._make(self._split) if self._split else None,
            waited=waited,
            usual=_by_nearest_rank(sorted(self._waits) or [first.waited], 50),
            queued=queued,
            is_warm=is_warm,
        )


class _Repeated(Sequence[int]):
    """Millions of latencies in ascending order, given as how often each came."""

    def __init__(self, counts: Counter[int]) -> None:
        self._values = sorted(+counts)
        self._ends = [0, *accumulate(counts[value] for value in self._values)]

    def __len__(self) -> int:
        return self._ends[-1]

    @overload
    def __getitem__(self, index: int) -> int: ...
    @overload
    def __getitem__(self, index: slice) -> list[int]: ...
    def __getitem__(self, index: int | slice) -> int | list[int]:
        if isinstance(index, slice):
            return [self[place] for place in range(len(self))[index]]
        return self._values[bisect_right(self._ends, range(len(self))[index]) - 1]


def _with_totals(latest: RouteRow | None, totals: Sequence[RouteTotal]) -> RouteRow:
    """`latest` is warm, as the route's first call is in the totals."""
    sums = sum((total.sums for total in totals), Counter[str]())
    latencies = sum((total.latencies for total in totals), Counter[int]())
    _, first = min(total.first for total in totals)
    latencies[rounded_latency(first)] -= 1
    # The slowest is known exactly, unless it is the first call.
    slowest = max(total.slowest for total in totals)
    if slowest != first:
        latencies[slowest] += latencies.pop(rounded_latency(slowest), 0)
    split = Split._make(sums[name] for name in Split._fields) if sums["split"] == sums["units"] else None
    sums["requests"] = sums["units"]
    if latest is not None:
        sums.update({name: getattr(latest, name) for name in _ADDED_UP})
        latencies.update(map(rounded_latency, latest.steady[:-1]))
        latencies[latest.steady[-1]] += 1
        split = Split._make(map(add, split, latest.split)) if split and latest.split else None
    steady = _Repeated(latencies)
    usual = latest.usual if latest else _by_nearest_rank(steady or [first], 50)
    figures: dict[str, Any] = {name: sums[name] for name in _ADDED_UP}
    name, kind = totals[0].label.route, totals[0].kind
    return RouteRow(name, kind, first=first, steady=steady, split=split, usual=usual, **figures)


def route_rows(profile: Profile) -> list[RouteRow]:
    """By the time that people waited, the most first. Nobody waits for the end of a stream, so those come last."""
    tallies: dict[str, _Tally] = {}
    for unit in profile.units:
        if tally := tallies.get(unit.route):
            tally.add(unit)
        else:
            tallies[unit.route] = _Tally(unit)
    totals: dict[str, list[RouteTotal]] = defaultdict(list)
    for total in profile.route_totals:
        totals[total.label.route].append(total)
    warm = profile.warm_routes | totals.keys()
    rows = {name: tallies.pop(name).row(is_warm=name in warm) for name in list(tallies)}
    rows |= {name: _with_totals(rows.get(name), parts) for name, parts in totals.items()}
    return sorted(rows.values(), key=lambda row: (-row.waited, -row.total, row.name))


def busy_shares(profile: Profile, routes: Collection[str]) -> dict[str, float]:
    """For each route, the time during which any of its units ran, as a share of their summed time."""
    spans = {route: (array("q"), array("q")) for route in routes}
    for unit in profile.units if spans else ():
        if unit.route in spans and not unit.stream:
            starts, ends = spans[unit.route]
            starts.append(unit.start)
            ends.append(min(unit.start + unit.duration, _LONGEST))
    shares = {}
    for route, columns in spans.items():
        starts, ends = (array("q", sorted(column)) for column in columns)
        if summed := sum(ends) - sum(starts):
            gaps = sum(max(start - end, 0) for start, end in zip(starts[1:], ends, strict=False))
            shares[route] = (ends[-1] - starts[0] - gaps) / summed
    return shares


def units_by_noun(routes: Sequence[RouteRow]) -> dict[str, int]:
    """How many there were of each kind, the kind of the costliest route first."""
    counts: Counter[str] = Counter()
    for row in routes:
        counts[row.noun] += row.requests
    return dict(counts)


def units_title(routes: Sequence[RouteRow]) -> str:
    """Such as "requests", or "callbacks and requests"."""
    nouns = [noun + "s" for noun in units_by_noun(routes) or [_NOUNS[HTTP]]]
    return " and ".join(nouns) if len(nouns) <= 2 else f"{nouns[0]} etc."


def units_noun(routes: Sequence[RouteRow]) -> str:
    """What to call the units of all these routes together."""
    nouns = {row.noun for row in routes} or {_NOUNS[HTTP]}
    return nouns.pop() if len(nouns) == 1 else "unit"
