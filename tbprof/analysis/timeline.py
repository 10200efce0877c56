"""Units of work and events laid out in tracks and lanes, thinned to what a page can draw."""

import heapq
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from functools import cache, partial
from operator import attrgetter
from typing import NamedTuple

from tbprof.analysis.paths import is_inline
from tbprof.analysis.routes import RouteRow
from tbprof.analysis.thinning import NotableAndTypical, evenly, fair_shares, thinned_units
from tbprof.model import Event, Profile, Resident, Unit

MOST_REQUESTS = 20_000
MOST_EVENTS = 15_000
MOST_TRACKS = 60
_MOST_PROCESSES_APART = 8
_MOST_READINGS = 500  # of a process's memory
_RATE_STEPS = 400
# In the order of the tracks. The spans of tbprof.profiler come in several kinds, which share a track.
_KINDS = ("phase", "hanging", "request", "stall", "span", "marker", "counter", "gc", "memory")
_TRACK_OF = {"startup": "phase", "loading": "phase"} | {kind: kind for kind in _KINDS}
_START = attrgetter("start")

_Key = tuple[str, str, int | None]  # the first three fields of a Track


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
    units: list[Unit]  # those in the tracks
    events_left_out: int
    memories_left_out: int  # processes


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


def _thinned_events(kind: str, events: list[Event], count: int) -> list[Event]:
    events.sort(key=_START)
    if kind == "marker":
        return evenly(events, count)
    choice = NotableAndTypical[Event](len(events), count)
    for event in events:
        choice.offer(event, event.value if kind == "counter" else event.duration)
    return choice.kept()


def _stall_name(profile: Profile, path: int) -> str:
    """The call that held the loop, and the user's function that made it."""
    innermost = node = profile.paths[path]
    while not profile.is_user_code(node.function) or is_inline(node.function):
        if node.parent < 0 or profile.paths[node.parent].label.activity != innermost.label.activity:
            return innermost.function.short_name
        node = profile.paths[node.parent]
    return " in ".join(dict.fromkeys((innermost.function.short_name, node.function.short_name)))


def _stalls(profile: Profile) -> Iterator[Event]:
    name_of = cache(partial(_stall_name, profile))
    for path, process, thread_id, start, duration in profile.stalls:
        yield Event("stall", name_of(path), process, thread_id, start, duration)


def _hangs(profile: Profile) -> Iterator[Event]:
    """Those that the end of their process did not cut short, which have a unit."""
    ended = {process.pid for process in profile.processes if process.complete} if not profile.window else set()
    for (process, _, _, route), _, start, seen, _ in profile.hangs:
        if process not in ended:
            yield Event("hanging", route, process, 0, start, seen - start)


def _memory_tracks(profile: Profile) -> tuple[dict[_Key, list[Event]], int]:
    """Those of the largest processes, each with its peak, and how many others there are."""
    by_process: dict[int, list[Resident]] = defaultdict(list)
    for reading in profile.resident:
        by_process[reading.process].append(reading)
    peaks = [max(readings, key=attrgetter("size")) for readings in by_process.values()]
    tracks: dict[_Key, list[Event]] = {}
    for peak in heapq.nlargest(_MOST_PROCESSES_APART, peaks, key=attrgetter("size")):
        readings = {peak, *evenly(sorted(by_process[peak.process]), _MOST_READINGS)}
        tracks["memory", "", peak.process if len(peaks) > 1 else None] = [
            Event("memory", "Resident memory", process, 0, start, value=size) for process, start, size in readings
        ]
    return tracks, len(peaks) - len(tracks)


def _event_tracks(events: Sequence[Event], processes: int) -> dict[_Key, list[Event]]:
    tracks: dict[_Key, list[Event]] = defaultdict(list)
    for event in events:
        kind = _TRACK_OF.get(event.kind, "span")
        name = ": ".join(filter(None, (event.domain, event.name))) if kind == "counter" else event.domain
        # Each process has its own value of a counter, so those can never share a line.
        own_track = processes > 1 and (processes <= _MOST_PROCESSES_APART or kind == "counter")
        tracks[kind, name, event.process if own_track else None].append(event)
    keys = sorted(tracks, key=lambda key: (key[0] not in ("phase", "gc", "stall", "hanging"), -len(tracks[key])))[
        :MOST_TRACKS
    ]
    shares = fair_shares([len(tracks[key]) for key in keys], MOST_EVENTS)
    return {key: _thinned_events(key[0], tracks[key], share) for key, share in zip(keys, shares, strict=True)}


def timeline(profile: Profile, routes: Sequence[RouteRow], wanted: Container[int] = ()) -> Timeline:
    """`routes` are all of the profile's. `wanted` has the starts of the units to keep before any others."""
    units = thinned_units(profile, routes, MOST_REQUESTS, wanted)
    events = [*profile.events, *_stalls(profile), *_hangs(profile)]
    processes = len({unit.process for unit in units} | {event.process for event in events})
    event_tracks = _event_tracks(events, processes)
    memory_tracks, memories_left_out = _memory_tracks(profile)
    groups: dict[_Key, list[Unit | Event]] = defaultdict(list)
    for key, track in (event_tracks | memory_tracks).items():
        groups[key] += track
    for unit in units:
        groups["request", "", unit.process if 1 < processes <= _MOST_PROCESSES_APART else None].append(unit)

    tracks = []
    for key in sorted(groups, key=lambda key: (_KINDS.index(key[0]), key[1], key[2] or 0)):
        # Of two that begin together, the longer is the one around the other.
        items = sorted(groups[key], key=lambda item: (item.start, -item.duration))
        tracks.append(Track(*key, items, _lanes(items)))
    shown = [item for track in tracks for item in track.items]
    start = min([0, *map(_START, shown)])
    end = max([profile.elapsed or 0, start + 1, *(item.start + item.duration for item in shown)])
    if profile.window:  # a unit that began long before it would leave no room for the rest
        start, end = profile.window.start, max(profile.window.end, profile.window.start + 1)
    rate = [0] * _RATE_STEPS
    for unit in profile.units:
        rate[max(0, min((unit.start - start) * _RATE_STEPS // (end - start + 1), _RATE_STEPS - 1))] += 1
    events_left_out = profile.collections_left_out + len(events) - sum(map(len, event_tracks.values()))
    return Timeline(start, end, tracks, rate, units, events_left_out, memories_left_out)
