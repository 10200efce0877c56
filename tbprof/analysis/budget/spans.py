"""Collections and stalls, looked up by the time at which they happened."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from tbprof.model import Event, Profile, Stall, Unit

Span = TypeVar("Span", Event, Stall)


def overlap(unit: Unit | Stall, span: Event | Stall) -> int:
    return max(min(unit.start + unit.duration, span.start + span.duration) - max(unit.start, span.start), 0)


class Spans(Generic[Span]):
    def __init__(self, spans: Iterable[Span]) -> None:
        self._by_process: dict[int, list[Span]] = defaultdict(list)
        self._longest = 0
        for span in sorted(spans, key=lambda span: span.start):
            self._by_process[span.process].append(span)
            self._longest = max(self._longest, span.duration)
        self._starts = {process: [span.start for span in own] for process, own in self._by_process.items()}

    def during(self, unit: Unit | Stall) -> Iterator[Span]:
        if starts := self._starts.get(unit.process):
            first = bisect_left(starts, unit.start - self._longest)
            last = bisect_right(starts, unit.start + unit.duration)
            yield from (span for span in self._by_process[unit.process][first:last] if overlap(unit, span))


def collections(profile: Profile) -> Spans[Event]:
    return Spans(event for event in profile.events if event.kind == "gc")
