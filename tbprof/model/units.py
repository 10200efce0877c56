"""Units of work, which are whatever a person waits for, and what was seen of them."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, overload

from tbprof.model.calls import REQUESTS, Function, Label
from tbprof.model.measures import Amounts
from tbprof.model.queues import Queue

HTTP, MESSAGE, RERUN, CALLBACK = "http", "message", "rerun", "callback"


class Split(NamedTuple):
    """Work, wait and the profiler's cost add up to a unit's latency."""

    work: int
    wait: int
    cost: int
    gil: int  # a part of the wait
    gc: int  # a part of the work


class Unit(NamedTuple):
    process: int
    thread_id: int
    thread: str
    route: str  # "GET /data/runs", "rerun app.py"
    start: int  # when its request reached the machine
    duration: int
    status: int  # 0 when the application never gave one
    size: int
    raised: bool = False
    empty: bool = False
    unfinished: bool = False
    interrupted: bool = False  # by a newer one, which is no error
    stream: bool = False  # long-lived, or a heartbeat: nobody waits for its end
    kind: str = HTTP
    split: Split | None = None
    delay: int = 0  # from its start until the program began on it
    entry: Queue | None = None  # the queue that it came through, whether or not it had to wait
    waits: tuple[tuple[Queue, int], ...] = ()  # how long it was in each queue, before it began and after

    @property
    def begun(self) -> int:
        return self.start + self.delay

    @property
    def end(self) -> int:
        return self.start + self.duration

    @property
    def queued(self) -> int:
        """A part of its wait."""
        return sum(time for _, time in self.waits) if self.waits else 0

    def wait_in(self, queue: Queue) -> int:
        return next((time for other, time in self.waits if other == queue), 0)

    @property
    def failed(self) -> bool:
        return self.raised or self.status >= 400

    @property
    def label(self) -> Label:
        return Label(self.process, self.thread, REQUESTS, self.route)

    @property
    def waited(self) -> int:
        """The latency without the profiler's cost, where that is known."""
        return max(self.duration - self.split.cost, 0) if self.split else self.duration


_NO_SPLIT = (0,) * len(Split._fields)
_OUTCOME = slice(Unit._fields.index("raised"), Unit._fields.index("split"))
_WIDTH = 7 + len(_NO_SPLIT)
_PER_BLOCK = 4096
_MOST_AS_OBJECTS = 20_000


class Units(Sequence[Unit]):
    """A list that packs each unit into 96 bytes, a sixth of its size as objects: a run can have millions."""

    def __init__(self, units: Iterable[Unit] = ()) -> None:
        # In blocks, as one array would need twice its size whenever growing moved it.
        self._blocks: list[array[int]] = []
        self._length = 0
        self._shapes: list[tuple[Any, ...]] = []  # what many units have in common
        self._shape_numbers: dict[tuple[Any, ...], int] = {}
        self._queue_times = array("q")
        self._objects: list[Unit] = []
        self.samples: list[Unit] = []  # the first of each shape
        self.extend(units)

    def append(self, unit: Unit) -> None:
        queues, times = zip(*unit.waits, strict=True) if unit.waits else ((), ())
        outcome = (unit.status, unit[_OUTCOME], unit.split is not None)
        shape = (unit.process, unit.thread, unit.route, *outcome, unit.entry, queues)
        number = self._shape_numbers.setdefault(shape, len(self._shapes))
        if number == len(self._shapes):
            self._shapes.append(shape)
            self.samples.append(unit)
        if not self._length % _PER_BLOCK:
            self._blocks.append(array("q"))
        figures = (unit.thread_id, unit.start, unit.duration, unit.size, unit.delay, len(self._queue_times))
        self._blocks[-1].extend((number, *figures, *(unit.split or _NO_SPLIT)))
        self._queue_times.extend(times)
        self._length += 1

    def extend(self, units: Iterable[Unit]) -> None:
        for unit in units:
            self.append(unit)

    def _unpacked(
        self, shape: int, thread_id: int, start: int, duration: int, size: int, delay: int, place: int, *split: int
    ) -> Unit:
        process, thread, route, status, rest, has_split, entry, queues = self._shapes[shape]
        waits = tuple(zip(queues, self._queue_times[place : place + len(queues)], strict=True)) if queues else ()
        known = Split._make(split) if has_split else None
        return Unit._make(
            (process, thread_id, thread, route, start, duration, status, size, *rest, known, delay, entry, waits)
        )

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Unit]:
        # A report passes over the units about twenty times, so a few are unpacked only once.
        if len(self._objects) != self._length <= _MOST_AS_OBJECTS:
            self._objects = list(self._unpack_all())
        return iter(self._objects) if len(self._objects) == self._length else self._unpack_all()

    def _unpack_all(self) -> Iterator[Unit]:
        for block in self._blocks:
            yield from map(self._unpacked, *(block[column::_WIDTH] for column in range(_WIDTH)))

    @overload
    def __getitem__(self, index: int) -> Unit: ...
    @overload
    def __getitem__(self, index: slice) -> list[Unit]: ...
    def __getitem__(self, index: int | slice) -> Unit | list[Unit]:
        if isinstance(index, slice):
            return [self[place] for place in range(self._length)[index]]
        block, place = divmod(range(self._length)[index], _PER_BLOCK)
        return self._unpacked(*self._blocks[block][place * _WIDTH : (place + 1) * _WIDTH])


class KeptUnit(NamedTuple):
    """Where the time of one unit went."""

    process: int
    route: str
    start: int  # as in its Unit
    duration: int
    why: frozenset[str]  # "first", "slow" or "usual": it was its route's first, among the slowest, or drawn at random
    own: dict[int, Amounts]  # by index into Profile.paths


class Stall(NamedTuple):
    """A coroutine held its thread, and so its event loop, for a long time in one step."""

    path: int  # index into Profile.paths: where most of the time went
    process: int
    thread_id: int
    start: int
    duration: int


class GilWait(NamedTuple):
    waiter: Label
    holder: Label
    time: int


class Query(NamedTuple):
    """One statement, as one line asked for it under one route."""

    label: Label  # with no thread
    statement: str  # its shape, without literals
    asker: Function  # whose `line` is the line that asks
    units: int  # how many ran it
    times: int
    most: int  # times in one unit
    time: int
    slowest: int
    batches: int = 0  # how many of the times it carried many rows at once

    def plus(self, other: Query) -> Query:
        return self._replace(
            units=self.units + other.units,
            times=self.times + other.times,
            most=max(self.most, other.most),
            time=self.time + other.time,
            slowest=max(self.slowest, other.slowest),
            batches=self.batches + other.batches,
        )
