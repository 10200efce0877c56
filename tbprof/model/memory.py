"""Memory by the line that asked for it, and each process's heap over time."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tbprof.model.calls import Function, Label


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Place:
    """A line that was running, and the stack that led to it."""

    function: Function
    line: int
    caller: Place | None

    def outwards(self) -> Iterator[Place]:
        place: Place | None = self
        while place is not None:
            yield place
            place = place.caller


class Cohort(NamedTuple):
    """Some of a route's units, by the order in which they came."""

    first: int  # counted from 1
    last: int
    of: int


class Holding(NamedTuple):
    label: Label
    place: Place
    retained: int
    peak: int
    cohort: Cohort | None = None  # the units that asked for it
    blocks: int = 0  # of the retained bytes, those in blocks for small objects, which any line may have filled


class Heap(NamedTuple):
    """What was traced of one process. Of a forked one, only what it allocated itself."""

    process: int
    retained: int
    growth: int | None  # of its resident memory, over the same time
    from_files: int  # the part of that growth which is mapped from files, as the machine code of libraries is
    profiler: int  # and the part that is memray's and tbprof's own
    small_objects: bool  # whether each was traced. If not, a block of them goes to the line that needed a new block
    moments: list[int]
    floor: list[int]  # the least that it held from each moment on, which leaves out what was only borrowed

    def rise_since(self, moment: int) -> tuple[int, int]:
        """The last known moment up to this one, and by how much the floor rose from there to the end."""
        index = max(bisect_right(self.moments, moment) - 1, 0)
        return self.moments[index], self.floor[-1] - self.floor[index]
