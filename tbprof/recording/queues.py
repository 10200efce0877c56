"""Reads who held the pools and locks that a process's units waited for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tbprof.model import BACKGROUND, REQUESTS, Function, Hold, Label, Queue
from tbprof.recording.paths import Shortener
from tbprof.recording.records import Record

Stacks = Mapping[int, tuple[tuple[Function, int], ...]]


def stacks(records: Iterable[Record], shortener: Shortener) -> Stacks:
    """By number, where -1 is a stack that was not seen."""
    return {-1: ()} | {
        number: tuple((shortener.function(name, path, first), line) for path, name, first, line in record["rows"])
        for number, record in enumerate(records)
    }


def holds(rows: Iterable[Sequence[Any]], by_number: Stacks, queues: Mapping[int, Queue], pid: int) -> Iterator[Hold]:
    for queue, waiter, route, role, stack, last_stack, time in rows:
        holder = Label(pid, role, REQUESTS if route else BACKGROUND, route)
        releasers = frozenset(function for function, _ in by_number[last_stack])
        yield Hold(queues[queue], Label(pid, "", REQUESTS, waiter), holder, by_number[stack], releasers, time)
