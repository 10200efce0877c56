"""Requests and events laid out in tracks and lanes, thinned to what a page can draw."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from tbprof.analysis.thinning import evenly, fair_shares, notable_and_typical
from tbprof.model import Event, Profile, Unit

MOST_REQUESTS = 20_000
MOST_EVENTS = 15_000
MOST_TRACKS = 60
_MOST_PROCESSES_APART = 8
_RATE_STEPS = 400
_FAILED_FIRST = 2**63
# In the order of the tracks. The spans of tbprof.profiler come in several kinds, which share a track.
_KINDS = ("phase", "request", "span", "marker", "counter", "gc")
_TRACK_OF = {"startup": "phase", "loading": "phase", "gc": "gc", "counter": "counter", "marker": "marker"}
_START = attrgetter("start")


class Track(NamedTuple):
    kind: str
    name: str  # a domain, or a counter's domain and name
    process: int | None  # None when it needs no saying, or there are too many to keep apart
    items: Sequence[Unit | Event]  # by their start
    lanes: list[int]  # of each item


class Timeline(NamedTuple):
    start: int
    end: int
    tracks: list[Track]
    rate: list[int]  # how many requests began in each equal step, counting those left out of the tracks
    requests_left_out: int
    events_left_out: int


def _lanes(items: Sequence[Unit | Event]) -> list[int]:
    """The lowest lane that is free when each begins."""
    lanes = []
    busy: list[tuple[int, int]] = []
    free: list[int] = []
    for item in items:
        while busy and busy[0][0] <= item.start:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lanes.append(heapq.heappop(free) if free else len(busy))
        heapq.heappush(busy, (item.start + item.duration, lanes[-1]))
    return lanes


def _thinned_requests(requests: Sequence[Unit]) -> Sequence[Unit]:
    if len(requests) <= MOST_REQUESTS:
        return requests
    by_route = defaultdict(list)
    for request in sorted(requests, key=_START):
        by_route[request.route].append(request)
    groups = list(by_route.values())
    return [
        request
        for group, share in zip(groups, fair_shares(list(map(len, groups)), MOST_REQUESTS), strict=True)
        for request in notable_and_typical(group, share, lambda r: r.duration + _FAILED_FIRST * r.failed)
    ]


def _thinned_events(kind: str, events: list[Event], count: int) -> list[Event]:
    events.sort(key=_START)
    if kind == "marker":
        return evenly(events, count)
    return notable_and_typical(events, count, attrgetter("value" if kind == "counter" else "duration"))


def timeline(profile: Profile) -> Timeline:
    everything: list[Unit | Event] = [*profile.units, *profile.events]
    start = min(0, min(map(_START, everything), default=0))
    end = max(profile.elapsed or 0, max([item.start + item.duration for item in everything], default=0), start + 1)
    processes = len({item.process for item in everything})
    apart = 1 < processes <= _MOST_PROCESSES_APART

    events: dict[tuple[str, str, int | None], list[Event]] = defaultdict(list)
    for event in profile.events:
        kind = _TRACK_OF.get(event.kind, "span")
        name = ": ".join(filter(None, (event.domain, event.name))) if kind == "counter" else event.domain
        # Each process has its own value of a counter, so those can never share a line.
        own_track = apart or (kind == "counter" and processes > 1)
        events[kind, name, event.process if own_track else None].append(event)
    keys = sorted(events, key=lambda key: (key[0] not in ("phase", "gc"), -len(events[key])))[:MOST_TRACKS]
    shares = fair_shares([len(events[key]) for key in keys], MOST_EVENTS)
    groups: dict[tuple[str, str, int | None], list[Unit | Event]] = defaultdict(list)
    for key, share in zip(keys, shares, strict=True):
        groups[key] += _thinned_events(key[0], events[key], share)
    requests = _thinned_requests(profile.units)
    for request in requests:
        groups["request", "", request.process if apart else None].append(request)

    tracks = []
    for key in sorted(groups, key=lambda key: (_KINDS.index(key[0]), key[1], key[2] or 0)):
        # Of two that begin together, the longer is the one around the other.
        items = sorted(groups[key], key=lambda item: (item.start, -item.duration))
        tracks.append(Track(*key, items, _lanes(items)))
    rate = [0] * _RATE_STEPS
    for request in profile.units:
        rate[(request.start - start) * _RATE_STEPS // (end - start + 1)] += 1
    return Timeline(start, end, tracks, rate, len(profile.units) - len(requests), len(profile.events) - sum(shares))
