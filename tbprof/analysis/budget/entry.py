"""An entry of the budget: time that one route lost to one cause, and what else is known of that time."""

from __future__ import annotations

from array import array
from collections import Counter
from dataclasses import dataclass
from statistics import median_low
from typing import NamedTuple

from tbprof.analysis.blame import Cause
from tbprof.analysis.budget.evidence import Scope
from tbprof.analysis.routes import RouteRow
from tbprof.analysis.thresholds import LARGE
from tbprof.model import HTTP, MESSAGE, NANOSECONDS, Function, Query, Queue, Stall, Unit

WORK, WAIT, QUERY, QUEUE, GIL, COLLECTOR = "work", "wait", "query", "queue", "gil", "collector"
NO_CORE, PROFILER = "no core", "profiler"


class Stalls(NamedTuple):
    """The time kept an event loop from everybody else."""

    lengths: dict[Stall, int]
    held_up: Counter[str]  # how often, by route


class Uneven(NamedTuple):
    """A few units spent the time, beyond what the usual one does."""

    only_first: bool
    units: int
    processes: int
    excess: int
    worst: Unit
    worst_excess: int
    usual: int | None  # the latency of the others, if there were any
    usual_size: int


class Repeats(NamedTuple):
    """The time went to many calls, each begun after the last had ended."""

    times: int
    caller: Function  # that has the loop, or else the nearest that ran far less often
    line: int
    in_a_loop: bool


class Statements(NamedTuple):
    """The time went to these, the costliest first."""

    queries: list[Query]
    repeated: bool


class Body(NamedTuple):
    """The time went to encoding and sending answers. The figures are of a large one."""

    size: int
    chunks: int  # 0 if they were not counted
    compressed: bool | None


class Holder(NamedTuple):
    """Who kept what was waited for."""

    who: str  # a route, or "thread NAME"
    share: float  # of the waiting
    doing: Cause | None = None
    function: Function | None = None  # with the line to change, which for a pool is where the thing was taken
    line: int = 0
    stack: tuple[Function, ...] = ()
    certainty: float = 1  # how much of the waiting there would have been on an idle machine, and for this reason
    size: int = 0
    busy: float = 0  # the share of the time for which the things were in use, where that is known
    enough: int = 0  # how many of them would have spared everybody the wait, where that is known
    needs_gil: bool = False  # what is waited for was itself waiting for the GIL
    hogs: bool = False  # it keeps the GIL busy, where light work only takes its turn
    activity: str = ""


class Waits:
    """How long each of one route's units waited for one thing."""

    def __init__(self, row: RouteRow, first: Unit) -> None:
        self.row, self.worst = row, first
        self.time = self.longest = 0
        self.times = array("q")
        self.threads: set[tuple[int, str]] = set()
        self.by_second: Counter[int] = Counter()  # of the units that it slowed markedly

    def add(self, unit: Unit, time: int) -> None:
        self.times.append(time)
        self.time += time
        if unit.kind in (HTTP, MESSAGE):  # others may have inherited the wait from one of these
            self.threads.add((unit.process, unit.thread))
        if time >= LARGE * unit.waited:
            self.by_second[unit.start // NANOSECONDS] += time
        if time > self.longest:
            self.worst, self.longest = unit, time

    @property
    def usual(self) -> int:
        return min(median_low([*self.times, *[0] * (self.row.requests - len(self.times))]), self.row.usual)


@dataclass(eq=False)
class Entry:
    """Only `time` is claimed. The other fields describe it."""

    scope: Scope
    cause: str
    time: int
    blamed: Cause | None = None  # the route's own code. None where another held it up, or the time is spread thin
    no_core: int = 0  # how much of the route's NO_CORE entry would go with this one
    stalls: Stalls | None = None
    uneven: Uneven | None = None
    repeats: Repeats | None = None
    statements: Statements | None = None
    body: Body | None = None
    queue: Queue | None = None
    waits: Waits | None = None
    holder: Holder | None = None
    behind: Entry | None = None  # for a queue: the stalls that made it

    @property
    def share(self) -> float:
        """Of the time that is the program's doing."""
        return self.time / max(self.scope.waited - self.scope.no_core, 1)
