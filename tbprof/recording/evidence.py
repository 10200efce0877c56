"""Reads what a process saw of single units: kept breakdowns, stalls of a loop, waits for the GIL, and queries."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from tbprof.model import BACKGROUND, REQUESTS, GilWait, KeptUnit, Label, Query, Stall
from tbprof.recording.masking.sql.shapes import masked_again
from tbprof.recording.paths import Shortener
from tbprof.recording.records import Record
from tbprof.recording.stack_tree import RecordedTree
from tbprof.recording.writer import PROFILER_TAG

Rows = Iterable[Sequence[Any]]
LabelOf = Callable[[str, int], Label]


def kept_units(records: Iterable[Record], tree: RecordedTree, label_of: LabelOf, origin: int) -> list[KeptUnit]:
    kept: dict[tuple[int, int], KeptUnit] = {}
    for record in records:
        for unit in record["units"]:
            key, label = (unit["start"], unit["duration"]), label_of("", unit["tag"])
            why = frozenset([unit["why"], *(kept[key].why if key in kept else ())])
            own = tree.breakdown(record["columns"], unit["rows"])
            kept[key] = KeptUnit(label.process, label.route, unit["start"] - origin, unit["duration"], why, own)
    return list(kept.values())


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
