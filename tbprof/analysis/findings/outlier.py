"""`outlier`: what the slowest units of a route did that the usual ones did not."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median_low
from typing import NamedTuple

from tbprof.analysis import blame, words
from tbprof.analysis.findings import wording
from tbprof.analysis.findings.evidence import NOTICEABLE, Evidence
from tbprof.analysis.findings.excess import Comparer, Route, Seen
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.routes import RouteRow
from tbprof.model import Function

_LEAST_UNITS = 5
_TIMES_THE_MEDIAN = 3
_NEAR_THE_MEDIAN = 1.5


class _Explained(NamedTuple):
    seen: Seen
    cause: blame.Cause
    excess: int
    works: bool


@dataclass
class _Outliers:
    """Those of one route that have one cause."""

    row: RouteRow
    usual_size: int
    explained: list[_Explained]
    alone: bool  # every slow unit that was kept has this cause
    more: int = 0  # slow units that were not kept, and are like these
    more_time: int = 0

    def is_like(self, other: Seen) -> bool:
        """Whether it did enough work, or waited long enough, to have had the same cause."""
        quickest, split = min(self.explained, key=lambda one: one.excess), other.unit.split
        if quickest.works:
            return split is not None and split.work - split.gc >= NOTICEABLE
        return 2 * other.time >= quickest.seen.time


def _least_excess(row: RouteRow) -> int:
    return max((_TIMES_THE_MEDIAN - 1) * row.usual, NOTICEABLE)


def _finding(evidence: Evidence, outliers: _Outliers) -> Finding:
    row, size, worst = outliers.row, outliers.usual_size, max(outliers.explained, key=lambda one: one.excess)
    cause, unit = worst.cause, worst.seen.unit
    count = len(outliers.explained) + outliers.more
    time = sum(one.excess for one in outliers.explained) + outliers.more_time
    took = f"{'up to ' * (count > 1)}{words.time(unit.waited)}"
    who = "the slowest" if count > 1 else "it"
    remarks = wording.via(evidence, cause, cause.time)
    if unit.size >= _TIMES_THE_MEDIAN * size > 0:
        remarks += (f"The slowest one's answer was {unit.size / size:,.0f} times the usual size.",)
    mostly = wording.mostly(evidence, cause) * (not blame.main_wait(cause.pieces))
    finding = Finding(
        "outlier",
        row.name,
        time,
        f"{count:,} of {words.count(row.requests, row.noun)} took {took}, against a median of {words.time(row.usual)}",
        f"{who} spent {words.time(cause.time)} more {wording.doing(evidence, cause)}{mostly}",
        remarks,
        unit=unit,
        moment=(unit.start, unit.duration),
    )
    return wording.at(finding, cause)


def _by_cause(evidence: Evidence, comparer: Comparer, route: Route) -> Iterator[_Outliers]:
    median, least = route.row.usual, _least_excess(route.row)
    slow = [one for one in route.units if one.time - median >= least and not route.is_mixed]
    others = [one for one in route.units if not one.cold and one.time <= _NEAR_THE_MEDIAN * median]
    usual = comparer.usual(others if slow else ())
    by_cause: dict[Function, list[_Explained]] = defaultdict(list)
    for one in sorted(slow, key=lambda one: one.cold):
        pieces = comparer.beyond(one.pieces, usual, _NEAR_THE_MEDIAN)
        cause = blame.main_cause(evidence.paths, pieces) if comparer.is_sure(one, pieces, least / 2) else None
        # What only the first paid for is a first call's cost.
        if cause and (not one.cold or cause.function in by_cause):
            works = blame.main_wait(cause.pieces) is None
            by_cause[cause.function].append(_Explained(one, cause, one.time - median, works))
    size = median_low([one.unit.size for one in others] or [0])
    for explained in by_cause.values():
        alone = sum(not one.seen.cold for one in explained) == sum(not one.cold for one in slow)
        yield _Outliers(route.row, size, explained, alone)


def detect(evidence: Evidence) -> Iterator[Finding]:
    comparer = Comparer(evidence)
    found = [outliers for route in comparer.routes(_LEAST_UNITS) for outliers in _by_cause(evidence, comparer, route)]
    # Only the slowest few are kept. If all of those have one cause, the next slowest are counted with them.
    alone = {outliers.row.name: outliers for outliers in found if outliers.alone}
    for other in comparer.others({name: one.row.usual + _least_excess(one.row) for name, one in alone.items()}):
        outliers = alone[other.unit.route]
        if not other.cold and outliers.is_like(other):
            outliers.more += 1
            outliers.more_time += other.time - outliers.row.usual
    return (_finding(evidence, outliers) for outliers in found)
