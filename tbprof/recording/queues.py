"""Reads who held the pools and locks that a process's units waited for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tbprof.model import BACKGROUND, REQUESTS, Hold, Label, Queue
from tbprof.recording.paths import Shortener
from tbprof.recording.records import Record


def holds(
    rows: Iterable[Sequence[Any]], stacks: Iterable[Record], queues: Mapping[int, Queue], pid: int, shortener: Shortener
) -> Iterator[Hold]:
    by_number = {
        number: tuple((shortener.function(name, path, first), line) for path, name, first, line in record["rows"])
        for number, record in enumerate(stacks)
    }
    by_number[-1] = ()
    for queue, waiter, route, role, stack, last_stack, time in rows:
        holder = Label(pid, role, REQUESTS if route else BACKGROUND, route)
        releasers = frozenset(function for function, _ in by_number[last_stack])
        yield Hold(queues[queue], Label(pid, "", REQUESTS, waiter), holder, by_number[stack], releasers, time)
