"""Whether a holder's memory was still growing at the end, or had levelled off.

There are two kinds of evidence. Ages are the holder's own: if early, middle and late requests each left as much, it
grows, and if late ones left next to nothing, it is full. Memory that is all young may be a cache that evicts, or one
list that was last moved a moment ago. Then the whole heap decides, as far as no other holder could explain its rise.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import Enum
from itertools import pairwise

from tbprof.analysis.memory import Holder
from tbprof.model import Cohort, Profile, Resident

FEWEST_UNITS = 8
_WITH_AGES = 0.8  # of a holder's bytes
_EVEN, _DRIED_UP = 0.75, 0.2  # ratios between what requests of different periods left
_LAST_PART = 0.25  # of the requests, or else of the time
_RISING, _FLAT = 0.6, 0.25  # the heap's rise in that part, against that of steady growth
_STEADY = 0.5  # the rise of resident memory over any quarter of the units, against the average


class Trend(Enum):
    GROWS = "grows"
    LEVELS_OFF = "levels off"
    UNKNOWN = "unknown"


def _period(cohort: Cohort) -> tuple[int, float]:
    """0, 1 or 2 for early, middle or late, and that period's share of the units. Cohorts begin at powers of two."""
    late = 2 ** ((cohort.of * 4 // 5).bit_length() - 1)
    middle = late // 2
    if cohort.first >= late:
        return 2, (cohort.of - late + 1) / cohort.of
    return (1, middle / cohort.of) if cohort.first >= middle else (0, (middle - 1) / cohort.of)


def _by_ages(holder: Holder) -> Trend:
    # What the holder would have, had all requests left as much as those of one period.
    projected, dated = [0.0, 0.0, 0.0], 0
    for holding in holder.holdings:
        if holding.cohort is not None and holding.cohort.of >= FEWEST_UNITS:
            period, share = _period(holding.cohort)
            projected[period] += holding.retained / share
            dated += holding.retained
    if not dated or dated < _WITH_AGES * holder.retained:
        return Trend.UNKNOWN
    if min(projected) >= _EVEN * max(projected):
        return Trend.GROWS
    return Trend.LEVELS_OFF if projected[-1] <= _DRIED_UP * max(projected) else Trend.UNKNOWN


class Trends:
    def __init__(self, whole: Profile, holders: Sequence[Holder]) -> None:
        """Give it the whole profile and all of its holders, as they share the heap."""
        self._heaps = {heap.process: heap for heap in whole.heaps}
        self._starts: dict[tuple[int, str], array[int]] = defaultdict(lambda: array("q"))
        for unit in whole.units:
            self._starts[unit.process, unit.route].append(unit.start)
        for source, starts in self._starts.items():
            self._starts[source] = array("q", sorted(starts))
        # Bytes by process and route, with no route for other work that goes on after start-up.
        self._held: dict[Trend, Counter[tuple[int, str]]] = defaultdict(Counter)
        for holder in holders:
            if not holder.is_one_off:
                self._held[_by_ages(holder)].update(_by_source(holder))

    def _last_part(self, process: int, route: str) -> int:
        """The moment at which it begins."""
        if starts := self._starts[process, route]:
            return starts[int(len(starts) * (1 - _LAST_PART))]
        moments = self._heaps[process].moments
        return round(moments[-1] - _LAST_PART * (moments[-1] - moments[0]))

    def _share_since(self, process: int, route: str, moment: int) -> float:
        if starts := self._starts[process, route]:
            return 1 - bisect_left(starts, moment) / len(starts)
        moments = self._heaps[process].moments
        return (moments[-1] - moment) / ((moments[-1] - moments[0]) or 1)

    def _steady_rise(self, held: Counter[tuple[int, str]], process: int, moment: int) -> float:
        return sum(
            size * self._share_since(pid, route, moment) for (pid, route), size in held.items() if pid == process
        )

    def _by_heap(self, holder: Holder) -> Trend:
        own = _by_source(holder)
        rise = if_it_grew = if_all_grew = 0.0
        for process, route in own:
            moment, seen = self._heaps[process].rise_since(self._last_part(process, route))
            rise += seen - self._steady_rise(self._held[Trend.GROWS], process, moment)
            if_it_grew += self._steady_rise(own, process, moment)
            if_all_grew += self._steady_rise(self._held[Trend.UNKNOWN], process, moment)
        if rise - (if_all_grew - if_it_grew) >= _RISING * if_it_grew > 0:
            return Trend.GROWS
        return Trend.LEVELS_OFF if rise < _FLAT * if_it_grew else Trend.UNKNOWN

    def units(self, route: str) -> int:
        return sum(len(starts) for (_, name), starts in self._starts.items() if name == route)

    def of(self, holder: Holder) -> Trend:
        if holder.is_one_off or (holder.route and self.units(holder.route) < FEWEST_UNITS):
            return Trend.UNKNOWN
        trend = _by_ages(holder)
        return self._by_heap(holder) if trend is Trend.UNKNOWN else trend


def _by_source(holder: Holder) -> Counter[tuple[int, str]]:
    held: Counter[tuple[int, str]] = Counter()
    for holding in holder.holdings:
        held[holding.label.process, holding.label.route] += holding.retained
    return +held


def _steady_rise(readings: list[Resident], starts: Sequence[int]) -> int:
    """Over the last three quarters of the units, as the first warms the server up. 0 unless it rose in each."""
    moments = [reading.start for reading in readings]
    marks = [starts[len(starts) * quarter // 4] for quarter in (1, 2, 3)] + [starts[-1]]
    places = [max(bisect_right(moments, mark) - 1, 0) for mark in marks]
    # The least from each moment to the last unit and just after it, which leaves out what was only borrowed.
    floors = [min(reading.size for reading in readings[place : places[-1] + 2]) for place in places]
    rises = [after - before for before, after in pairwise(floors)]
    return sum(rises) if min(rises) >= _STEADY * sum(rises) / len(rises) else 0


def resident_rise(profile: Profile, least: int) -> tuple[int, int]:
    """In the processes whose resident memory rose steadily by `least` or more: by how much, and over how many units."""
    readings: dict[int, list[Resident]] = defaultdict(list)
    for reading in sorted(profile.resident):
        readings[reading.process].append(reading)
    starts = {pid: array("q") for pid, own in readings.items() if max(r.size for r in own) - own[0].size >= least}
    for unit in profile.units if starts else ():
        if unit.process in starts:
            starts[unit.process].append(unit.start)
    size = units = 0
    for pid, own in starts.items():
        if len(own) >= 2 * FEWEST_UNITS and (rise := _steady_rise(readings[pid], sorted(own))) >= least:
            size, units = size + rise, units + len(own) - len(own) // 4
    return size, units
