"""Who holds the memory: by line, by route and function, and how much of the growth that explains."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from tbprof import model
from tbprof.model import Function, Holding, Place, Profile


class Line(NamedTuple):
    function: Function
    line: int

    def __str__(self) -> str:
        function = self.function
        return function.name if function.is_builtin else f"{function.file}:{self.line}({function.name})"


class LineRow(NamedTuple):
    line: Line
    retained: int
    peak: int


class Holder(NamedTuple):
    """What one function of the user's asked for, itself or through libraries, under one activity or route."""

    activity: str
    route: str
    imported: bool  # it is the modules that the function imported
    place: Place  # the function's line that holds the most, and its costliest way there
    origin: Line  # the line, perhaps a library's, that allocated the most of that
    retained: int
    peak: int
    holdings: list[Holding]

    @property
    def line(self) -> Line:
        return _line(self.place)

    @property
    def routes(self) -> set[str]:
        return {holding.label.route for holding in self.holdings} - {""}

    @property
    def is_one_off(self) -> bool:
        return self.imported or self.activity in (model.IMPORTS, model.INIT)


class Growth(NamedTuple):
    """Of resident memory, summed over the processes for which it is known."""

    processes: int
    resident: int
    traced: int
    from_files: int
    profiler: int


@dataclass
class _Group:
    holdings: list[Holding] = field(default_factory=list)
    by_lines: Counter[tuple[Place, Line]] = field(default_factory=Counter)


class _Answerable(NamedTuple):
    place: Place
    imported: bool


def _line(place: Place) -> Line:
    return Line(place.function, place.line)


def _most(sizes: Iterable[tuple[Line, int]]) -> Line:
    totals: Counter[Line] = Counter()
    for line, size in sizes:
        totals[line] += size
    return max(totals, key=totals.__getitem__)


def by_line(profile: Profile) -> list[LineRow]:
    """Each line's own bytes, with those that C code allocated for it. The most retained first."""
    retained: Counter[Line] = Counter()
    peak: Counter[Line] = Counter()
    for holding in profile.holdings:
        retained[_line(holding.place)] += holding.retained
        peak[_line(holding.place)] += holding.peak
    rows = [LineRow(line, retained[line], peak[line]) for line in retained]
    return sorted(rows, key=lambda row: (-row.retained, -row.peak))


class _Blame:
    """Finds the line that answers for a stack: the user's innermost, or else a library's, but not inside an import."""

    def __init__(self, profile: Profile) -> None:
        self._is_users = cache(profile.is_user_code)
        self._is_standard = cache(profile.in_standard_library)
        self._known: dict[Place | None, _Answerable] = {}

    def _step(self, outer: _Answerable | None, place: Place) -> _Answerable:
        function = place.function
        if outer is None or self._is_users(function):
            return _Answerable(place, False)
        if outer.imported or (function.name == "_find_and_load" and "importlib" in function.path):
            return outer._replace(imported=True)
        best = outer.place.function
        if self._is_users(best) or (self._is_standard(function) and not self._is_standard(best)):
            return outer
        return _Answerable(place, False)

    def of(self, place: Place) -> _Answerable:
        unknown = []
        for outer in place.outwards():
            if outer in self._known:
                break
            unknown.append(outer)
        for inner in reversed(unknown):
            self._known[inner] = self._step(self._known.get(inner.caller), inner)
        return self._known[place]


def holders(profile: Profile) -> list[Holder]:
    """The most retained first."""
    blame = _Blame(profile)
    groups: dict[tuple[str, str, bool, Function, int], _Group] = defaultdict(_Group)
    for holding in profile.holdings:
        place, imported = blame.of(holding.place)
        # A script's top level does unrelated things, so each of its lines stands alone.
        line = place.line if place.function.name == "<module>" else 0
        group = groups[holding.label.activity, holding.label.route, imported, place.function, line]
        group.holdings.append(holding)
        group.by_lines[place, _line(holding.place)] += max(holding.retained, holding.peak)
    found = [_holder(activity, route, imported, group) for (activity, route, imported, *_), group in groups.items()]
    return sorted(found, key=lambda holder: (-holder.retained, -holder.peak))


def _holder(activity: str, route: str, imported: bool, group: _Group) -> Holder:
    costliest = _most((_line(place), size) for (place, _), size in group.by_lines.items())
    there = [
        (place, origin, size) for (place, origin), size in group.by_lines.most_common() if _line(place) == costliest
    ]
    origin = _most((origin, size) for _, origin, size in there)
    retained, peak = sum(one.retained for one in group.holdings), sum(one.peak for one in group.holdings)
    return Holder(activity, route, imported, there[0][0], origin, retained, peak, group.holdings)


def joined(group: Sequence[Holder]) -> Holder:
    """One function's holders on several routes, of which the first holds the most."""
    return group[0]._replace(
        route="",
        retained=sum(holder.retained for holder in group),
        peak=sum(holder.peak for holder in group),
        holdings=[holding for holder in group for holding in holder.holdings],
    )


def growth(profile: Profile) -> Growth | None:
    heaps = [heap for heap in profile.heaps if heap.growth is not None]
    resident = sum(heap.growth or 0 for heap in heaps)
    if resident <= 0:
        return None
    parts = zip(*((heap.retained, heap.from_files, heap.profiler) for heap in heaps), strict=True)
    return Growth(len(heaps), resident, *map(sum, parts))
