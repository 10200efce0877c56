"""What can hold a unit up through no doing of its own: the collector, and a blocked loop."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from tbprof.analysis.findings.evidence import Evidence
from tbprof.analysis.paths import Paths
from tbprof.analysis.routes import route_rows
from tbprof.model import Event, Stall, Unit

Span = TypeVar("Span", Event, Stall)


def overlap(unit: Unit | Stall, span: Event | Stall) -> int:
    return max(min(unit.start + unit.duration, span.start + span.duration) - max(unit.start, span.start), 0)


class Spans(Generic[Span]):
    """Collections or stalls, to be looked up by time."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self._by_process: dict[int, list[Span]] = defaultdict(list)
        self._longest = 0
        for span in sorted(spans, key=lambda span: span.start):
            self._by_process[span.process].append(span)
            self._longest = max(self._longest, span.duration)
        self._starts = {process: [span.start for span in own] for process, own in self._by_process.items()}

    def during(self, unit: Unit | Stall) -> Iterator[Span]:
        if starts := self._starts.get(unit.process):
            first, last = (
                bisect_left(starts, unit.start - self._longest),
                bisect_right(starts, unit.start + unit.duration),
            )
            yield from (span for span in self._by_process[unit.process][first:last] if overlap(unit, span))


def whole_paths(evidence: Evidence) -> Paths:
    """The stacks before any filter: what held a route up is seldom that route's own."""
    return evidence.paths if evidence.whole is evidence.profile else Paths(evidence.whole, evidence.measure)


def whole_evidence(evidence: Evidence) -> Evidence:
    whole = evidence.whole
    return evidence if whole is evidence.profile else Evidence(whole_paths(evidence), route_rows(whole), whole)


def collections(evidence: Evidence) -> Spans[Event]:
    return Spans(event for event in evidence.whole.events if event.kind == "gc")


def paused_by_others(unit: Unit, pauses: Spans[Event]) -> int:
    """How long collections that other work set off stopped the unit. They hold the GIL, so it waited for that."""
    if not unit.split or not unit.split.gil:
        return 0
    return min(max(sum(overlap(unit, pause) for pause in pauses.during(unit)) - unit.split.gc, 0), unit.split.gil)


def share_on_cpu(paths: Paths, nodes: Iterable[int]) -> float:
    """How much of the time that these stacks wanted a core they had one."""
    work = [piece for piece in paths.pieces_of(nodes) if piece.waits_on is None]
    wanted = sum(piece.time for piece in work)
    return 1 - sum(piece.unexplained for piece in work) / wanted if wanted else 1
