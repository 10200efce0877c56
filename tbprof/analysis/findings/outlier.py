"""`outlier`: what the slowest units of a route did that the usual ones did not."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import median_low
from typing import NamedTuple

from tbprof.analysis import blame, words
from tbprof.analysis.findings import wording
from tbprof.analysis.findings.evidence import NOTICEABLE, Evidence
from tbprof.analysis.findings.excess import Comparer, Route, Seen
from tbprof.analysis.findings.finding import Finding
from tbprof.model import Function

_LEAST_UNITS = 5
_TIMES_THE_MEDIAN = 3
_NEAR_THE_MEDIAN = 1.5


class _Explained(NamedTuple):
    seen: Seen
    cause: blame.Cause
    excess: int


def _finding(evidence: Evidence, route: Route, explained: list[_Explained], more: list[Seen], size: int) -> Finding:
    row, worst = route.row, max(explained, key=lambda one: one.excess)
    cause, unit = worst.cause, worst.seen.unit
    count = len(explained) + len(more)
    time = sum(one.excess for one in explained) + sum(one.time - row.usual for one in more)
    took = f"{'up to ' * (count > 1)}{words.time(unit.waited)}"
    who = "the slowest" if count > 1 else "it"
    remarks = wording.via(evidence, cause, cause.time)
    if unit.size >= _TIMES_THE_MEDIAN * size > 0:
        remarks += (f"The slowest one's answer was {unit.size / size:,.0f} times the usual size.",)
    mostly = wording.mostly(evidence, cause) if not blame.main_wait(cause.pieces) else ""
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


def _detect_in(evidence: Evidence, comparer: Comparer, route: Route) -> Iterator[Finding]:
    median = route.row.usual
    least = max((_TIMES_THE_MEDIAN - 1) * median, NOTICEABLE)
    slow = [one for one in route.units if one.time - median >= least]
    if not slow:
        return
    others = [one for one in route.units if not one.cold and one.time <= _NEAR_THE_MEDIAN * median]
    usual = comparer.usual(others)
    by_cause: dict[Function, list[_Explained]] = defaultdict(list)
    for one in sorted(slow, key=lambda one: one.cold):
        pieces = comparer.beyond(one.pieces or [], usual, _NEAR_THE_MEDIAN)
        cause = blame.main_cause(evidence.paths, pieces) if comparer.is_sure(one, pieces, least / 2) else None
        # What only the first paid for is a first call's cost.
        if cause and (not one.cold or cause.function in by_cause):
            by_cause[cause.function].append(_Explained(one, cause, one.time - median))
    # Only the slowest few are kept. If all of those have one cause, the next slowest are counted with them.
    kept = sum(one.pieces is not None and not one.cold for one in slow)
    size = median_low([one.unit.size for one in others] or [0])
    for explained in by_cause.values():
        alone = sum(not one.seen.cold for one in explained) == kept
        more = [one for one in slow if alone and one.pieces is None and not one.cold and _is_like(one, explained)]
        yield _finding(evidence, route, explained, more, size)


def _is_like(other: Seen, explained: list[_Explained]) -> bool:
    """Whether it did enough work, or waited long enough, to have had the same cause."""
    quickest = min(explained, key=lambda one: one.excess)
    split, works = other.unit.split, blame.main_wait(quickest.cause.pieces) is None
    if works:
        return split is not None and split.work - split.gc >= NOTICEABLE
    return 2 * other.time >= quickest.seen.time


def detect(evidence: Evidence) -> Iterator[Finding]:
    comparer = Comparer(evidence)
    for route in comparer.routes(_LEAST_UNITS):
        yield from _detect_in(evidence, comparer, route)
