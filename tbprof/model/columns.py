"""Arrays of integers with an entry for each of a million stacks, and the passes over them. The loops are in c/.

An index of -1 stands for nothing. In a tree, it is the parent of the roots, and parents come before their children.
An index that is out of range raises IndexError, and a sum that overflows raises ValueError.
"""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import count, repeat
from typing import Any, NamedTuple, TypeAlias, cast

from tbprof.model import _columns
from tbprof.model.measures import Amounts

Column: TypeAlias = "array[int]"

_LARGEST = 2**63 - 1

release_freed_memory = _columns.release_freed_memory


class Groups(NamedTuple):
    """Groups are numbered in the order of their first rows."""

    of_row: Column
    first_rows: Column


def zeros(length: int, kind: str = "q") -> Column:
    """Indexes fit the kind "i", which takes half the memory."""
    return array(kind, [0]) * length


def column(values: Iterable[int]) -> Column:
    return values if isinstance(values, array) else array("q", values)


def counting(length: int, first: int = 0) -> Column:
    numbers = zeros(length, "i")
    _columns.count_up(numbers, first)
    return numbers


def numbering() -> dict[Hashable, int]:
    """A dictionary that gives each new key the next number."""
    return defaultdict(count().__next__)


def take(values: Sequence[int], places: Sequence[int], kind: str | None = None) -> Column:
    """The value at each place, or -1 where the place is -1."""
    values = column(values)
    taken = zeros(len(places), kind or values.typecode)
    _columns.take(taken, values, column(places))
    return taken


def between(values: Sequence[int], low: int = -_LARGEST - 1, high: int = _LARGEST) -> Column:
    """The places of the values from `low` to `high`, both included."""
    values = column(values)
    found = zeros(_columns.find_between(zeros(0), values, low, high), "i")
    if found:
        _columns.find_between(found, values, low, high)
    return found


def has_any(values: Column) -> bool:
    return _columns.find_between(zeros(0), values, 0, 0) < len(values)


def nonzero(values: Sequence[int]) -> Column:
    """The places of the negative values, and then those of the positive ones."""
    return between(values, high=-1) + between(values, 1)


def are_parents(parents: Column, first: int) -> bool:
    """Whether these can be the parents of the nodes from `first` on."""
    return _columns.are_parents(parents, first)


def add_at(sums: Column, places: Sequence[int], amounts: Sequence[int]) -> None:
    _columns.add_at(sums, column(places), column(amounts))


def summed(amounts: Sequence[int], groups: Sequence[int], length: int) -> Column:
    """The amounts added up by their groups."""
    sums = zeros(length)
    add_at(sums, groups, amounts)
    return sums


def with_descendants(own: Sequence[int], parents: Sequence[int]) -> Column:
    totals = array("q", own)
    _columns.add_to_parents(totals, column(parents))
    return totals


def _grouped(columns: Sequence[Sequence[int]], *parents: Column) -> Groups:
    groups = Groups(zeros(len(columns[0]), "i"), zeros(len(columns[0]), "i"))
    found = _columns.group_rows(*groups, tuple(map(column, columns)), *parents)
    return Groups(groups.of_row, groups.first_rows[:found])


def equal_rows(*columns: Sequence[int]) -> Groups:
    return _grouped(columns)


def equal_nodes(parents: Sequence[int], *columns: Sequence[int]) -> Groups:
    """Nodes are equal if their rows are, and their parents. One whose first cell is -1 joins its parent's group."""
    return _grouped(columns, column(parents))


def recursion(
    parents: Sequence[int], functions: Sequence[int], labels: Sequence[int], function_count: int
) -> tuple[Column, Column]:
    """Two columns that say of each node whether its function is also among its callers.

    In the first, 0 is no, 1 is yes, and 2 is yes but the nearest such call has another label. In the second, 1 means
    that one of those calls also came from the same function as this one.
    """
    found = zeros(len(parents), "i"), zeros(len(parents), "i")
    _columns.find_recursion(*found, column(parents), column(functions), column(labels), function_count)
    return found


def sampled(weights: Sequence[int], groups: Sequence[int], steps: Sequence[int]) -> Column:
    """Weights of at least their group's step stay. The others become 0, except for one in each step's worth of them.

    That one weighs a whole step, so the sum of each group stays the same to within half a step.
    """
    kept = array("q", weights)
    _columns.sample(kept, column(groups), column(steps), column(step // 2 for step in steps))
    return kept


def amounts_by_row(columns: Mapping[str, Sequence[int]], length: int) -> list[Amounts]:
    rows = list(map(Amounts, repeat((), length)))
    for name, amounts in columns.items():
        _columns.set_in_each(cast(Any, rows), name, column(amounts))
    return rows


class PackedRows(NamedTuple):
    """A JSON list of rows of integers and texts."""

    columns: list[Column]  # a text is an index into `texts`
    kinds: str  # of each column: "s" for texts, "n" for integers of which none is negative, and "i" for others
    texts: list[str]


def parse_rows(line: bytes, start: int) -> tuple[PackedRows, int] | None:
    """The list that begins at `start`, and where it ends. None unless it is written just as tbprof writes it."""
    texts: dict[str, int] = {}
    if (parsed := _columns.parse_rows(line, start, texts)) is None:
        return None
    end, kinds, packed = parsed
    cells = array("q", packed)
    del parsed, packed
    return PackedRows([cells[place :: len(kinds)] for place in range(len(kinds))], kinds, list(texts)), end
