"""Moves the queueing that tracing caused from the units' waits to the profiler's cost.

Tracing makes work take longer, so a server that was half busy can be pushed past its capacity. To tell how much would
have been waited without it, each stretch in which a process was never idle is replayed twice through one queue: with
the work as traced, and as it would have been. Only the difference between the two is moved, so a wait that the replay
knows nothing of, such as that for a sleeping lock holder, stays the program's.
"""

import heapq
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from tbprof.analysis.crowds import Crowd
from tbprof.model import RUNNING_UNITS, Overload, Profile, Split, Unit, Units

_NEGLIGIBLE = 0.05  # of all latency: less queueing than this is left as it is
# The replay serves one unit after another. Threads share the GIL instead, which can double the time that they wait.
_SHARING = 2
# Clients that each wait for an answer before they ask again keep about as many units in flight all the time.
_STEADY_CROWD = 0.75
# Corrected work can be off by this much of the cost that was taken out. Near capacity that decides whether there is a
# queue at all, so the program gets the benefit of the doubt.
_DOUBT = 0.1
_MOST_COST_PER_WORK = 10  # as for the tiniest calls. A light unit whose cost is higher was waiting for the GIL
_LEAST_OVERLOAD = 1_000_000_000


class _Visit(NamedTuple):
    start: int
    end: int
    untraced: float  # for how long it needs the process
    added: float  # by tracing
    waited: int


class _Shares(NamedTuple):
    """How much of a stretch's waits would have been there without tracing."""

    queues: float
    gil: float


def _queued(unit: Unit) -> int:
    return unit.queued + unit.split.gil if unit.split and not unit.stream else 0


def _replay(visits: Sequence[_Visit], share_of_added: float) -> float:
    free_at = total = 0.0
    for start, _, untraced, added, _ in visits:
        total += max(free_at - start, 0)
        free_at = max(free_at, start) + max(untraced + share_of_added * added, untraced / 2)
    return total


def _is_paced_by_answers(visits: Sequence[_Visit]) -> bool:
    """Such clients would have asked sooner of a quicker server, so its queue would have been as long, in units."""
    ends: list[int] = []
    crowds = []
    for visit in visits:
        while ends and ends[0] <= visit.start:
            heapq.heappop(ends)
        heapq.heappush(ends, visit.end)
        crowds.append(len(ends))
    return median(crowds) >= _STEADY_CROWD * max(crowds) and len(crowds) > 2 * max(crowds)


def _shares(visits: Sequence[_Visit], turned_away: bool) -> _Shares:
    """A full listen queue, which turns clients away, keeps the crowd steady too."""
    waited, added = sum(visit.waited for visit in visits), sum(visit.added for visit in visits)
    untraced, length = sum(visit.untraced for visit in visits), max(visit.end for visit in visits) - visits[0].start
    if not waited or not added or untraced >= length:
        return _Shares(1, 1)
    possible = min((length - untraced) / added, 1)
    share = 1 - possible * added / length
    if (turned_away or not _is_paced_by_answers(visits)) and (traced := _replay(visits, possible)):
        plain = _replay(visits, -_DOUBT * possible)
        share = max(plain / traced, 1 - _SHARING * (traced - plain) / waited)
    # The tracer has already shortened each wait for the GIL in step with the waiter's own work.
    return _Shares(share, min(share * (untraced + possible * added) / untraced, 1) if untraced else share)


def _stretches(visits: list[_Visit]) -> Iterator[list[_Visit]]:
    visits.sort()
    first = end = 0
    for place, visit in enumerate(visits):
        if place and visit.start > end:
            yield visits[first:place]
            first = place
        end = max(end, visit.end)
    yield visits[first:]


def _cost_per_work(units: Sequence[Unit]) -> dict[str, float]:
    """By route. A unit's cost also has some of its waits for the GIL, so this is taken from those that had fewest."""
    ratios: dict[str, array[float]] = defaultdict(lambda: array("d"))
    for unit in units:
        if unit.split and unit.split.work:
            ratios[unit.route].append(min(unit.split.cost / unit.split.work, _MOST_COST_PER_WORK))
    return {route: sorted(each)[len(each) // 10] for route, each in ratios.items()}


def _most_at_once(units: Sequence[Unit]) -> dict[int, int]:
    """For each process whose units wait for a worker, how many it has."""
    running: dict[int, Crowd] = defaultdict(Crowd)
    for unit in units:
        if unit.entry and unit.entry.kind == RUNNING_UNITS:
            running[unit.process].add(unit.begun, unit.end)
    return {process: crowd.peak for process, crowd in running.items()}


def _visits(units: Sequence[Unit]) -> dict[int, list[_Visit]]:
    ratios, workers, found = _cost_per_work(units), _most_at_once(units), defaultdict(list)
    for unit in units:
        if (split := unit.split) and not unit.stream:
            untraced: float = split.work
            added = min(split.cost, split.work * ratios.get(unit.route, 0))
            if count := workers.get(unit.process):  # a worker is also held while its unit waits
                traced = max(untraced + added, (unit.waited - _queued(unit) + added) / count)
                untraced = max(untraced, (unit.waited - _queued(unit)) / count)
                added = traced - untraced
            found[unit.process].append(_Visit(unit.start, unit.end, untraced, added, _queued(unit)))
    return found


def _discounted(unit: Unit, shares: _Shares) -> Unit:
    if not (split := unit.split) or unit.stream or shares == (1, 1):
        return unit
    waits = tuple((queue, round(time * shares.queues)) for queue, time in unit.waits)
    gil = round(split.gil * shares.gil)
    moved = min(unit.queued - sum(time for _, time in waits) + split.gil - gil, split.wait)
    return unit._replace(split=Split(split.work, split.wait - moved, split.cost + moved, gil, split.gc), waits=waits)


def without_tracing_load(profile: Profile) -> Profile:
    if not profile.corrected or profile.overload is not None:
        return profile
    queued = latency = 0
    for unit in profile.units:
        queued += _queued(unit)
        latency += 0 if unit.stream else unit.duration
    if queued <= _NEGLIGIBLE * latency:
        return profile
    turned_away = any(note.topic == "backlog" for note in profile.notes)
    stretches = {
        process: [(stretch[0].start, _shares(stretch, turned_away)) for stretch in _stretches(visits)]
        for process, visits in _visits(profile.units).items()
    }
    units, moved, left, latencies = Units(), 0, 0, array("q")
    for unit in profile.units:
        before = unit.waited
        if unit.split and not unit.stream:
            own = stretches[unit.process]
            unit = _discounted(unit, own[bisect_right(own, unit.start, key=lambda stretch: stretch[0]) - 1][1])
            moved, left = moved + before - unit.waited, left + unit.waited
            latencies.append(unit.duration)
        units.append(unit)
    overload = Overload(moved, round(median(latencies)), moved >= max(left, _LEAST_OVERLOAD))
    return replace(profile, units=units, overload=overload)
