"""Totals of the spans, counters and markers that the program recorded through tbprof.profiler."""

from collections import Counter, defaultdict
from operator import attrgetter
from typing import NamedTuple

from tbprof.model import Event, Profile

_SPAN_KINDS = ("task", "frame", "event")


class SpanRow(NamedTuple):
    kind: str
    domain: str
    name: str
    spans: int
    total: int
    shortest: int
    longest: int


class CounterRow(NamedTuple):
    domain: str
    name: str
    process: int  # each process counts for itself
    updates: int
    last: float
    least: float
    greatest: float


class MarkerRow(NamedTuple):
    domain: str
    name: str
    marks: int


def span_rows(profile: Profile) -> list[SpanRow]:
    """By total time."""
    durations: dict[tuple[str, str, str], list[int]] = defaultdict(list)
    for event in profile.events:
        if event.kind in _SPAN_KINDS:
            durations[event.kind, event.domain, event.name].append(event.duration)
    rows = [SpanRow(*key, len(times), sum(times), min(times), max(times)) for key, times in durations.items()]
    return sorted(rows, key=lambda row: -row.total)


def counter_rows(profile: Profile) -> list[CounterRow]:
    updates: dict[tuple[str, str, int], list[Event]] = defaultdict(list)
    for event in profile.events:
        if event.kind == "counter":
            updates[event.domain, event.name, event.process].append(event)
    rows = []
    for key, events in sorted(updates.items()):
        values = [event.value for event in sorted(events, key=attrgetter("start"))]
        rows.append(CounterRow(*key, len(values), values[-1], min(values), max(values)))
    return rows


def marker_rows(profile: Profile) -> list[MarkerRow]:
    """The most frequent first."""
    marks = Counter((event.domain, event.name) for event in profile.events if event.kind == "marker")
    return [MarkerRow(*key, count) for key, count in marks.most_common()]
