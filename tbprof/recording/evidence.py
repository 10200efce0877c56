"""Reads what a process saw of single units: kept breakdowns, stalls of a loop, waits for the GIL, and queries."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from random import Random
from typing import Any

from tbprof.model import BACKGROUND, REQUESTS, GilWait, Hang, KeptUnit, Label, Query, Stall, Url
from tbprof.recording.masking.sql.shapes import masked_again
from tbprof.recording.paths import Shortener
from tbprof.recording.queues import Stacks
from tbprof.recording.records import Record
from tbprof.recording.stack_tree import RecordedTree
from tbprof.recording.writer import PROFILER_TAG

Rows = Iterable[Sequence[Any]]
LabelOf = Callable[[str, int], Label]

_MOST_KEPT = 32  # for a route in one process: this many of its slowest, and this many of the usual


class KeptUnits:
    """A process keeps a few units of each route in every ten seconds, which in a long window is far too many."""

    def __init__(self) -> None:
        self._by_reason: dict[tuple[int, str], list[tuple[Record, list[str]]]] = defaultdict(list)
        self._offered: Counter[tuple[int, str]] = Counter()
        self._draw = Random(0).randrange  # seeded, so that a report is the same each time

    def add(self, record: Record) -> None:
        for unit in record["units"]:
            key = (unit["tag"], unit["why"])
            kept = self._by_reason[key]
            self._offered[key] += 1
            kept.append((unit, record["columns"]))
            if len(kept) > _MOST_KEPT and unit["why"] == "slow":
                kept.remove(min(kept, key=lambda entry: entry[0]["duration"]))
            elif len(kept) > _MOST_KEPT:
                del kept[min(self._draw(self._offered[key]), _MOST_KEPT)]

    def nodes(self) -> Iterator[int]:
        return (row[0] for kept in self._by_reason.values() for unit, _ in kept for row in unit["rows"])

    def breakdowns(self, tree: RecordedTree, label_of: LabelOf, origin: int) -> list[KeptUnit]:
        kept: dict[tuple[int, int], KeptUnit] = {}
        for unit, columns in chain.from_iterable(self._by_reason.values()):
            key, label = (unit["start"], unit["duration"]), label_of("", unit["tag"])
            why = frozenset([unit["why"], *(kept[key].why if key in kept else ())])
            own = tree.breakdown(columns, unit["rows"])
            kept[key] = KeptUnit(label.process, label.route, unit["start"] - origin, unit["duration"], why, own)
        return list(kept.values())


def hangs(record: Record, stacks: Stacks, pid: int, origin: int) -> Iterator[Hang]:
    for route, role, units, start, stack in record["rows"]:
        yield Hang(Label(pid, role, REQUESTS, route), units, start - origin, record["time"] - origin, stacks[stack])


def urls(rows: Rows, pid: int, origin: int) -> Iterator[Url]:
    for route, start, target in dict.fromkeys(map(tuple, rows)):
        yield Url(Label(pid, "", REQUESTS, route), start - origin, target)


def stalls(rows: Rows, tree: RecordedTree, pid: int, origin: int) -> Iterator[Stall]:
    for node, thread_id, start, duration in rows:
        if tree.places[node] >= 0:
            yield Stall(tree.places[node], pid, thread_id, start - origin, duration)


def gil_waits(rows: Rows, label_of: LabelOf) -> list[GilWait]:
    """Waits of the profiler, or for it, are its cost and not the program's."""
    times: Counter[tuple[Label, Label]] = Counter()
    for waiter_tag, waiter_role, holder_tag, holder_role, time in rows:
        if PROFILER_TAG not in (waiter_tag, holder_tag):
            times[label_of(waiter_role, waiter_tag), label_of(holder_role, holder_tag)] += time
    return [GilWait(*pair, time) for pair, time in times.items()]


def _masked_rows(records: Iterable[Record]) -> Iterator[Sequence[Any]]:
    again = cache(masked_again)
    for record in records:
        for route, statement, *rest in record["rows"]:
            yield route, statement if record.get("masked") else again(statement), *rest


def queries(records: Iterable[Record], pid: int, shortener: Shortener) -> list[Query]:
    found: dict[tuple[object, ...], Query] = {}
    for route, statement, path, name, line, *figures in _masked_rows(records):
        key = (
            Label(pid, "", REQUESTS if route else BACKGROUND, route),
            statement,
            shortener.function(name, path, line),
        )
        query = Query(*key, *figures)
        found[key] = found[key].plus(query) if key in found else query
    return list(found.values())
