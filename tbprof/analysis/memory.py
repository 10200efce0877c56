"""Who holds the memory: by line, and by route and function."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from tbprof.model import Function, Holding, Place, Profile


class Line(NamedTuple):
    function: Function
    line: int

    def __str__(self) -> str:
        return (
            self.function.name
            if self.function.is_builtin
            else f"{self.function.file}:{self.line}({self.function.name})"
        )


class LineRow(NamedTuple):
    line: Line
    retained: int
    peak: int


class Holder(NamedTuple):
    """What one function of the user's asked for, itself or through libraries, under one activity or route."""

    activity: str
    route: str
    line: Line  # the function's line that holds the most
    origin: Line  # the line, perhaps a library's, that allocated the most of that
    retained: int
    peak: int
    holdings: list[Holding]


@dataclass
class _Group:
    holdings: list[Holding] = field(default_factory=list)
    by_lines: Counter[tuple[Line, Line]] = field(default_factory=Counter)


def _line(place: Place) -> Line:
    return Line(place.function, place.line)


def by_line(profile: Profile) -> list[LineRow]:
    """Each line's own bytes, with those that C code allocated for it. The most retained first."""
    retained: Counter[Line] = Counter()
    peak: Counter[Line] = Counter()
    for holding in profile.holdings:
        retained[_line(holding.place)] += holding.retained
        peak[_line(holding.place)] += holding.peak
    rows = [LineRow(line, retained[line], peak[line]) for line in retained]
    return sorted(rows, key=lambda row: (-row.retained, -row.peak))


def holders(profile: Profile) -> list[Holder]:
    """The most retained first. Where no line of the user's is on the stack, the nearest of a library answers for it."""
    standing = cache(lambda function: profile.is_user_code(function) + (not profile.in_standard_library(function)))
    answerable: dict[Place | None, Place] = {}

    def answerable_for(place: Place) -> Place:
        unknown = []
        for outer in place.outwards():
            if outer in answerable:
                break
            unknown.append(outer)
        for inner in reversed(unknown):
            best = answerable.get(inner.caller, inner)
            answerable[inner] = inner if standing(inner.function) >= standing(best.function) else best
        return answerable[place]

    groups: dict[tuple[str, str, Function], _Group] = defaultdict(_Group)
    for holding in profile.holdings:
        line = _line(answerable_for(holding.place))
        group = groups[holding.label.activity, holding.label.route, line.function]
        group.holdings.append(holding)
        group.by_lines[line, _line(holding.place)] += holding.retained or holding.peak
    found = [_holder(activity, route, group) for (activity, route, _), group in groups.items()]
    return sorted(found, key=lambda holder: (-holder.retained, -holder.peak))


def _holder(activity: str, route: str, group: _Group) -> Holder:
    by_own_line: Counter[Line] = Counter()
    for (line, _), size in group.by_lines.items():
        by_own_line[line] += size
    ((costliest, _),) = by_own_line.most_common(1)
    origin = next(origin for (line, origin), _ in group.by_lines.most_common() if line == costliest)
    retained, peak = sum(one.retained for one in group.holdings), sum(one.peak for one in group.holdings)
    return Holder(activity, route, costliest, origin, retained, peak, group.holdings)
