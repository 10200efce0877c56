"""Exact counts, read straight from a block's records. That is far quicker than a report, and needs no file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

Record = tuple[str, dict[str, Any]]
Row = tuple[str, str, int]  # a function's name, path and first line


class Statement(NamedTuple):
    shape: str
    path: str  # of the code that asks for it
    function: str
    line: int


def _all(records: Sequence[Record], wanted: str, field: str = "rows") -> list[Any]:
    return [row for kind, fields in records if kind == wanted for row in fields[field]]


def functions(records: Sequence[Record]) -> list[Row]:
    return [row[:3] for row in _all(records, "functions")]


def statements(records: Sequence[Record]) -> Counter[Statement]:
    counts: Counter[Statement] = Counter()
    for _route, shape, path, function, line, _units, times, *_ in _all(records, "queries"):
        counts[Statement(shape, path, function, line)] += times
    return counts


def _calls_by_numbers(records: Sequence[Record]) -> Iterator[tuple[int | None, int, int]]:
    """A caller, a callee and a count. Under `wall` and `cpu` yappi has the counts, and otherwise the stacks do."""
    from_yappi = [fields for kind, fields in records if kind == "calls"]
    for fields in from_yappi:
        numbers = [row[2] for row in fields["rows"]]
        yield from ((None, function, calls) for _, _, function, calls, *_ in fields["rows"])
        for caller, callee, calls, *_ in fields["edges"]:
            yield numbers[caller], numbers[callee], calls
            yield None, numbers[callee], -calls
    nodes = _all(records, "stacks", "nodes")
    for node, calls, *_ in [] if from_yappi else _all(records, "stacks", "costs"):
        parent, function, *_ = nodes[node]
        yield nodes[parent][1] if parent >= 0 else None, function, calls


def callers(records: Sequence[Record], callee: Row) -> Counter[Row | None]:
    """How often each function called `callee`. None stands for callers outside the block."""
    rows = functions(records)
    counts: Counter[Row | None] = Counter()
    for caller, function, calls in _calls_by_numbers(records):
        if rows[function] == callee:
            counts[None if caller is None else rows[caller]] += calls
    return +counts
