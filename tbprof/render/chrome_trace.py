"""The timeline as Chrome trace JSON: start-up, requests, garbage collections and the program's own markers.

Perfetto drops slices that partly overlap on one track and confuses thread ids past 32 bits, and nobody can read a
track for each of ten thousand threads. So tracks are laid out here, and a track's number is not always a thread id.
"""

import heapq
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import count, groupby
from typing import NamedTuple

from tbprof.analysis.routes import RouteRow, route_rows
from tbprof.analysis.thinning import thinned_units
from tbprof.model import Event, Profile, Resident, Unit

# A role with more threads than this, such as one thread for each request, has them take turns on shared tracks.
MOST_THREADS_APART = 16
MOST_UNITS = 50_000
_LARGEST_TRACK_NUMBER = 2**31 - 1
_MARKER_SCOPES = {"global": "g", "process": "p"}

_quoted = cache(json.dumps)


class _Slice(NamedTuple):
    start: int
    end: int
    is_request: bool
    fields: str  # of its JSON object, all but pid and tid: json.dumps for each request would delay the exit


def _request_slice(request: Unit) -> _Slice:
    outcome = ',"raised":true' * request.raised + ',"unfinished":true' * request.unfinished
    fields = (
        f'"ph":"X","cat":"request","name":{_quoted(request.route)},'
        f'"ts":{request.start / 1000},"dur":{request.duration / 1000},'
        f'"args":{{"status":{request.status},"bytes":{request.size},"thread":{request.thread_id}{outcome}}}'
    )
    return _Slice(request.start, request.start + request.duration, True, fields)


def _event_slice(event: Event) -> _Slice:
    fields = f'"cat":{_quoted(event.domain or event.kind)},"name":{_quoted(event.name)},"ts":{event.start / 1000},'
    if event.kind == "marker":
        fields += f'"ph":"i","s":"{_MARKER_SCOPES.get(event.scope, "t")}"'
    else:
        detail = f'"freed":{event.value}' if event.kind == "gc" else f'"kind":{_quoted(event.kind)}'
        fields += f'"ph":"X","dur":{event.duration / 1000},"args":{{{detail},"thread":{event.thread_id}}}'
    return _Slice(event.start, event.start + event.duration, False, fields)


def _counter(event: Event) -> str:
    # A counter belongs to its process. The id keeps apart those of one name in two domains.
    name, domain = _quoted(event.name), _quoted(event.domain)
    return (
        f'{{"ph":"C","cat":{domain},"id":{domain},"name":{name},"ts":{event.start / 1000},'
        f'"args":{{{name}:{event.value}}},"pid":{event.process},"tid":{event.process}}}'
    )


def _changes(readings: Iterable[Resident]) -> Iterator[Resident]:
    """A counter keeps its value until the next, and an idle server repeats one for hours."""
    for _, same in groupby(readings, key=lambda reading: (reading.process, reading.size)):
        yield next(same)


def _take_turns(groups: Iterable[list[_Slice]]) -> list[list[_Slice]]:
    """Put groups that do not overlap in time one after another, on as few tracks as possible."""
    tracks: list[list[_Slice]] = []
    free_at: list[tuple[int, int]] = []
    for group in sorted(groups, key=lambda group: group[0].start):
        if free_at and free_at[0][0] <= group[0].start:
            index = heapq.heappop(free_at)[1]
        else:
            index = len(tracks)
            tracks.append([])
        tracks[index] += group
        heapq.heappush(free_at, (max(piece.end for piece in group), index))
    return tracks


def _nest(slices: list[_Slice]) -> tuple[list[_Slice], list[_Slice]]:
    """Split one thread's slices into those that nest on its track, in order, and those that would cross them."""
    if len(slices) == 1:
        return slices, []
    nested, crossing = [], []
    open_ends: list[int] = []
    request_until = None
    for piece in sorted(slices, key=lambda piece: (piece.start, -piece.end)):
        while open_ends and open_ends[-1] <= piece.start:
            open_ends.pop()
        # One request that falls inside another on an event loop is no part of it.
        concurrent = piece.is_request and request_until is not None and piece.start < request_until
        if concurrent or (open_ends and piece.end > open_ends[-1]):
            crossing.append(piece)
            continue
        nested.append(piece)
        open_ends.append(piece.end)
        if piece.is_request:
            request_until = piece.end
    return nested, crossing


def _tracks(role: str, threads: dict[int, list[_Slice]]) -> Iterator[tuple[str, int | None, list[_Slice]]]:
    """Each track of a role: its name, its thread's id if it has one thread, and its slices."""
    split = {thread: _nest(slices) for thread, slices in threads.items()}
    if len(threads) <= MOST_THREADS_APART:
        yield from ((role, thread, nested) for thread, (nested, _) in split.items())
    else:
        yield from ((f"{role} (in turn)", None, track) for track in _take_turns(pair[0] for pair in split.values()))
    crossing = ([piece] for _, pieces in split.values() for piece in pieces)
    yield from ((f"{role} (overlapping)", None, track) for track in _take_turns(crossing))


def _naming(kind: str, pid: int, tid: int, name: str) -> str:
    return f'{{"ph":"M","name":"{kind}_name","pid":{pid},"tid":{tid},"args":{{"name":{_quoted(name)}}}}}'


def how_it_is_thinned(profile: Profile) -> tuple[str, ...]:
    remarks = []
    if len(profile.units) > MOST_UNITS:
        remarks.append(
            f"The timeline has {MOST_UNITS:,} of {len(profile.units):,} requests: each route's slowest and failed "
            "ones, and an even spread of the rest. The report counts them all."
        )
    if profile.collections_left_out:
        remarks.append(f"The timeline leaves out the {profile.collections_left_out:,} shortest garbage collections.")
    return tuple(remarks)


def to_chrome_trace(profile: Profile, routes: Sequence[RouteRow] | None = None) -> str:
    units = profile.units
    if len(units) > MOST_UNITS:
        units = thinned_units(profile, routes or route_rows(profile), MOST_UNITS)
    roles = {(process.pid, key): role for process in profile.processes for key, role in process.thread_roles.items()}
    by_role: dict[tuple[int, str], dict[int, list[_Slice]]] = defaultdict(lambda: defaultdict(list))
    for request in units:
        role = roles.setdefault((request.process, request.thread_id), request.thread)
        by_role[request.process, role][request.thread_id].append(_request_slice(request))
    counters = []
    for event in profile.events:
        if event.kind == "counter":
            counters.append(event)
            continue
        role = roles.setdefault((event.process, event.thread_id), "thread")
        by_role[event.process, role][event.thread_id].append(_event_slice(event))

    counters += (
        Event("counter", "Resident memory (MB)", process, 0, start, domain="memory", value=round(size / 1e6, 1))
        for process, start, size in _changes(profile.resident)
    )

    pids = {pid for pid, _ in by_role} | {event.process for event in counters}
    taken = pids | {thread for _, thread in roles}
    spare_numbers = (number for number in count(1) if number not in taken)
    lines = [_naming("process", p.pid, p.pid, p.command) for p in profile.processes if p.pid in pids]
    # As marks across the whole view, since Perfetto hides a file's metadata.
    for remark in how_it_is_thinned(profile):
        mark = _event_slice(Event("marker", remark, 0, 0, 0, domain="tbprof", scope="global"))
        lines.append(f'{{{mark.fields},"pid":{min(pids, default=0)},"tid":{min(pids, default=0)}}}')
    for (pid, role), threads in by_role.items():
        for name, thread, slices in _tracks(role, threads):
            tid = thread if thread and thread <= _LARGEST_TRACK_NUMBER else next(spare_numbers)
            lines.append(_naming("thread", pid, tid, name))
            place = f'"pid":{pid},"tid":{tid}'
            lines += [f"{{{piece.fields},{place}}}" for piece in slices]
    # The sort is stable, so a counter's values keep their order when the clock has not moved between them.
    lines += map(_counter, sorted(counters, key=lambda event: event.start))
    return '{"displayTimeUnit":"ms","traceEvents":[\n' + ",\n".join(lines) + "\n]}\n"
