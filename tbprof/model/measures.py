"""What can be measured of a function. A new measure is one line of MEASURES, and a column that an engine writes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple

Clock = Literal["wall", "cpu"]
CLOCKS: tuple[Clock, ...] = ("wall", "cpu")
NANOSECONDS = 1_000_000_000

TIME, BYTES, COUNT = "nanoseconds", "bytes", "count"  # the units, as pprof spells them

# In amounts beside the measures: the time that tracing added, which the clocks' figures leave out. It is sampled.
TRACING = "tracing"


class Measure(NamedTuple):
    name: str
    unit: str
    title: str

    @classmethod
    def named(cls, name: str) -> Measure:
        """One that a later tbprof declared is carried along as a plain number."""
        return MEASURES.get(name) or cls(name, COUNT, name)


MEASURES = {
    measure.name: measure
    for measure in (
        Measure("wall", TIME, "wall time"),
        Measure("cpu", TIME, "cpu time"),
        # These five are parts of the wall time.
        Measure("awaiting", TIME, "time suspended at an await"),
        Measure("gil", TIME, "time waiting for the GIL"),
        Measure("queue", TIME, "time in a queue for a lock, a pool or the event loop"),
        Measure("gc", TIME, "time in the garbage collector"),
        Measure("core", TIME, "time waiting for a core"),
        Measure("retained_bytes", BYTES, "memory still held at the end"),
        Measure("peak_bytes", BYTES, "memory held at the peak"),
    )
}


class Amounts(dict[str, int]):
    """Figures by the name of their measure. Zeros are left out. Rows share these, so never change one."""

    __slots__ = ()

    def __missing__(self, measure: str) -> int:
        return 0

    @classmethod
    def sum(cls, parts: Iterable[Amounts]) -> Amounts:
        whole = cls()
        so_far = whole.get
        for part in parts:
            for measure, amount in part.items():
                whole[measure] = so_far(measure, 0) + amount
        return whole


NOTHING = Amounts()
