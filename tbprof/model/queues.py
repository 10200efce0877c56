"""Queues: waits for one of a limited number of things, and who held those."""

from __future__ import annotations

from typing import NamedTuple

from tbprof.model.calls import Function, Label

# The kinds of queue, by who holds what is waited for.
RUNNING_UNITS = "units"  # the units that came through it, for as long as they run: workers, a framework's limit
EVENT_LOOP = "loop"  # whatever runs on the loop's thread
ACCEPTING_THREAD = "gil"  # whoever keeps the GIL from a server's accepting thread
POOL, LOCK = "pool", "lock"  # those whom Profile.holds names


class Queue(NamedTuple):
    kind: str
    name: str  # follows "in the queue for": "a worker", "a connection of SQLAlchemy's pool"
    noun: str = ""  # what it has `size` of
    size: int = 0  # 0 if the recording does not say
    setting: str = ""  # what sets the size


class Hold(NamedTuple):
    """What one holder of a pool's thread or connection, or of a lock, was doing while a route waited."""

    queue: Queue
    waiter: Label  # with no thread
    holder: Label
    stack: tuple[tuple[Function, int], ...]  # with each function's line, the outermost first. Empty if unseen
    releasers: frozenset[Function]  # the functions that were running when it let go
    time: int  # its part of the route's wait


class Overload(NamedTuple):
    """The queueing that tracing caused, once analysis has moved it from the units' waits to the profiler's cost."""

    time: int
    median_latency: int  # as the clients saw it
    is_severe: bool  # it was more than all that people would have waited without tracing
