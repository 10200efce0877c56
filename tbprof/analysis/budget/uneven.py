"""Books what a route's first and slowest units spent beyond the usual ones, as far as that is their own doing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from statistics import median_low
from typing import NamedTuple

from tbprof import model
from tbprof.analysis import blame
from tbprof.analysis.budget import spans
from tbprof.analysis.budget.entry import Uneven
from tbprof.analysis.budget.evidence import Evidence
from tbprof.analysis.budget.ledger import Ledger, Ledgers
from tbprof.analysis.paths import Paths, Piece, Trail, is_importer, total
from tbprof.analysis.routes import RouteRow
from tbprof.analysis.thresholds import LARGE, LIBRARY_WARM_UP, MILLISECONDS, MOST, NOTICEABLE, SEVERAL, TIMES_THE_USUAL
from tbprof.model import Function, KeptUnit, Unit


class _Place(NamedTuple):
    """Units are compared by the user's functions: whole stacks are sampled too thinly, and differ by process."""

    trail: Trail
    waits: bool
    imports: bool


class _Seen(NamedTuple):
    unit: Unit
    time: int  # without queues, the GIL and the collector
    cold: bool  # it began before any of its route had ended in its process
    pieces: list[Piece]  # if its breakdown was kept


class _Excess(NamedTuple):
    seen: _Seen
    pieces: list[Piece]
    blamed: blame.Cause


def _at_the_import(paths: Paths, path: int) -> int:
    """The line to change is the user's first import on the way, and none of the imported module's own."""
    inside = [above for above in paths.upwards(path) if is_importer(paths.nodes.function(above))]
    # Django imports the user's modules at the first request.
    asked = [above for above in inside if paths.user_trails[above]]
    return (asked or inside)[-1] if asked or not paths.user_trails[path] else path


def _least_excess(row: RouteRow) -> int:
    return max((TIMES_THE_USUAL - 1) * row.usual, NOTICEABLE)


class _Route:
    def __init__(self, ledger: Ledger, row: RouteRow, kept: list[_Seen], others: list[_Seen]) -> None:
        self._ledger, self._row, self._paths = ledger, row, ledger.evidence.paths
        self._kept, self._others = kept, sorted(others, key=lambda one: -one.time)
        # A socket that mostly carries acknowledgements has no usual message to measure the others by.
        is_mixed = row.kind == model.MESSAGE and row.usual < MILLISECONDS
        warm = [] if is_mixed else [one for one in kept if not one.cold]
        self._usual = [one for one in warm if one.time - row.usual < _least_excess(row)]

    def _lifted(self, piece: Piece) -> Piece:
        is_import = self._paths.is_importing(piece.path)
        return piece._replace(path=_at_the_import(self._paths, piece.path)) if is_import else piece

    def _place(self, piece: Piece) -> _Place:
        paths = self._paths
        imports = paths.is_importing(piece.path)
        return _Place(paths.user_trails[piece.path], piece.waits_on is not None and not imports, imports)

    def _times(self, pieces: Iterable[Piece]) -> Counter[_Place]:
        """Work counts without what the machine's load added, which differs from one unit to the next."""
        times: Counter[_Place] = Counter()
        for piece in pieces:
            times[self._place(piece)] += piece.time - piece.unexplained * (piece.waits_on is None)
        return times

    def _of_the_usual(self, pick: Callable[[list[int]], int]) -> Counter[_Place]:
        each = [self._times(one.pieces) for one in self._usual]
        return Counter({place: pick([times[place] for times in each]) for place in set().union(*each)})

    @cached_property
    def _usual_times(self) -> Counter[_Place]:
        return self._of_the_usual(median_low)

    @cached_property
    def _most_later(self) -> Counter[_Place]:
        """What any later unit pays too, as for another argument, is no cost of being first."""
        return self._of_the_usual(max)

    def _beyond_the_usual(self, one: _Seen) -> list[Piece]:
        """An import is paid for once by its nature. Anything else shows only beside other units."""
        usual, longest_delay = self._most_later if one.cold else self._usual_times, self._paths.load.longest_delay
        shares = {
            place: 1 - usual[place] / time
            for place, time in self._times(one.pieces).items()
            if (self._usual or place.imports)
            and time > max(TIMES_THE_USUAL * usual[place], longest_delay * place.waits)
        }
        sure = (p._replace(time=p.time - p.unexplained, unexplained=0) if p.waits_on is None else p for p in one.pieces)
        return [part for piece in sure if (part := piece.scaled(shares.get(self._place(piece), 0))).time > 0]

    def _excesses(self) -> Iterator[_Excess]:
        row, paths = self._row, self._paths
        quickest = min((one.time for one in self._usual), default=0)
        for one in self._kept:
            is_outlier = row.requests >= SEVERAL and one.time - row.usual >= _least_excess(row)
            # A first unit that spent the same time in other functions has cost nobody anything.
            is_slower = one.time - quickest >= NOTICEABLE
            pieces = self._beyond_the_usual(one) if is_slower and (one.cold or is_outlier) else []
            if total(pieces) < max(NOTICEABLE, LARGE * one.time if one.cold else MOST * _least_excess(row)):
                continue
            lifted = list(map(self._lifted, pieces))
            if not (cause := blame.main_cause(paths, lifted)):
                continue
            if not one.cold:  # a warm-up spares the first unit all of it, but an outlier's other causes stay
                its = set(map(id, cause.pieces))
                pieces = [piece for piece, moved in zip(pieces, lifted, strict=True) if id(moved) in its]
            if not one.cold or paths.is_user_code(cause.function) or total(pieces) >= LIBRARY_WARM_UP:
                yield _Excess(one, pieces, cause)

    def _more_like(self, group: list[_Excess], unexplained: float) -> list[int]:
        """Only the slowest few are kept. The next slowest count with them, for as long as those stacks have time."""
        works, found, rest = blame.main_wait(group[0].pieces) is None, [], []
        for other in self._others:
            split = other.unit.split
            excess = (split.work - split.gc if works and split else other.time) - self._row.usual
            if excess >= NOTICEABLE and unexplained >= MOST * excess:
                found.append(round(min(excess, unexplained)))
                unexplained -= excess
            else:
                rest.append(other)
        self._others = rest
        return found

    def _take(self, by_place: dict[_Place, list[Piece]], wanted: list[Piece], scale: float) -> list[Piece]:
        """From the very stacks where they have the time, and else from others at the same place."""
        ledger, taken = self._ledger, []
        paths = {piece.path for piece in wanted}
        for place, time in self._times(wanted).items():
            parts = ledger.take([piece for piece in by_place[place] if piece.path in paths], time * scale)
            taken += parts + ledger.take(by_place[place], max(time * scale - total(parts), 0))
        return taken

    def _book(self, by_place: dict[_Place, list[Piece]], group: list[_Excess]) -> None:
        ledger, row = self._ledger, self._row
        pieces, only_first = [piece for one in group for piece in one.pieces], all(one.seen.cold for one in group)
        places = self._times(pieces)
        there = sum(self._times(by_place[place]).total() - self._usual_times[place] * row.requests for place in places)
        more = [] if only_first else self._more_like(group, there - total(pieces))
        # Those that came meanwhile waited for the one that did the work.
        worst = max(group, key=lambda one: (only_first and blame.main_wait(one.pieces) is None, total(one.pieces)))
        excess = total(pieces) + sum(more)
        if not (entry := ledger.owner(pieces)):
            parts = self._take(by_place, pieces, excess / total(pieces))
            if total(parts) < MOST * NOTICEABLE:  # the budget has this time elsewhere, such as in a pool's process
                return
            entry = ledger.book(parts, worst.blamed._replace(pieces=worst.pieces))
        usual = [one.unit for one in self._usual]
        entry.uneven = entry.uneven or Uneven(
            only_first,
            len(group) + len(more),
            len({one.seen.unit.process for one in group}),
            min(excess, entry.time),
            worst.seen.unit,
            total(worst.pieces),
            min(row.usual, median_low(unit.waited for unit in usual)) if usual else None,
            median_low([unit.size for unit in usual] or [0]),
        )

    def book(self) -> None:
        excesses = list(self._excesses())
        # What later units also pay now and then is no first call's cost.
        recurring = {one.blamed.function for one in excesses if not one.seen.cold}
        groups: dict[Function | None, list[_Excess]] = defaultdict(list)
        for one in excesses:
            groups[one.blamed.function if one.blamed.function in recurring else None].append(one)
        by_place: dict[_Place, list[Piece]] = defaultdict(list)
        for piece in self._ledger.scope.pieces if groups else ():
            by_place[self._place(piece)].append(piece)
        for group in sorted(groups.values(), key=len, reverse=True):
            self._book(by_place, group)


def _pieces(evidence: Evidence, kept: KeptUnit, *, was_stalled: bool) -> list[Piece]:
    paths = evidence.paths
    # Where queues were not recorded, an await may have been a wait for the loop.
    own = ((path, own) for path, own in kept.own.items() if not (was_stalled and own["awaiting"]))
    pieces = [rest for piece in paths.pieces(own) if (rest := piece.with_a_core()).time > 0]
    return [p._replace(unexplained=0) if paths.load.stood_still(kept.own[p.path]) else p for p in pieces]


def book(ledgers: Ledgers) -> None:
    evidence, profile = ledgers.evidence, ledgers.evidence.profile
    kept = {(one.process, one.route, one.start): one for one in profile.kept_units}
    rows = {row.name: row for row in evidence.routes if max((row.first, *row.steady[-1:])) >= NOTICEABLE}
    rows = {name: row for name, row in rows.items() if not row.is_mixed}
    warm_from = {(one.process, one.route): one.start + one.duration for one in kept.values() if "first" in one.why}
    stalls = spans.Spans(() if "queue" in profile.path_measures else evidence.whole.profile.stalls)
    seen: dict[str, tuple[list[_Seen], list[_Seen]]] = defaultdict(lambda: ([], []))
    for unit in profile.units if kept and rows else ():
        breakdown, row = kept.get((unit.process, unit.route, unit.start)), rows.get(unit.route)
        if row and not unit.stream and (breakdown or unit.duration - row.usual >= _least_excess(row)):
            time = unit.waited - unit.queued - (unit.split.gil + unit.split.gc if unit.split else 0)
            cold = unit.begun < warm_from.get((unit.process, unit.route), unit.begun)
            if breakdown:
                pieces = _pieces(evidence, breakdown, was_stalled=any(stalls.during(unit)))
                seen[unit.route][0].append(_Seen(unit, time, cold, pieces))
            elif not cold and time - row.usual >= _least_excess(row):
                seen[unit.route][1].append(_Seen(unit, time, cold, []))
    for route, (with_breakdowns, others) in seen.items():
        _Route(ledgers[model.REQUESTS, route], rows[route], with_breakdowns, others).book()
