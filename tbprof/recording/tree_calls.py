"""Adds a tree of stacks up into a row for each function and for each call edge, as pstats has them."""

from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from tbprof.model import Call, Cost, Edge, Function, Label
from tbprof.model.columns import Column, amounts_by_row, between, equal_rows, recursion, summed, take, zeros
from tbprof.recording.call_graph import CallGraph

Row = TypeVar("Row", Call, Cost, Edge)
Columns = Mapping[str, Sequence[int]]

# Indexed by whether a function was already running when it was called: no, under this label, or under another.
_IS_FIRST_CALL = (1, 0, 0)
_IS_FIRST_UNDER_ITS_LABEL = (1, 0, 1)
_IS_ENCLOSED = (0, 0, 1)


class Tree(NamedTuple):
    """Each node's parent, and the numbers of its function and its label."""

    parents: Sequence[int]
    functions: Sequence[int]
    labels: Sequence[int]


class Figures(NamedTuple):
    calls: Sequence[int]
    unfinished: Sequence[int]
    own: Columns
    total_of: Callable[[str], Sequence[int]]  # works out one column at a time, as each is large
    totalled: Sequence[str]


class _Sums(NamedTuple):
    calls: Column
    primitive: Column
    unfinished: Column
    own: dict[str, Column]
    totals: dict[str, Column]


def _rows(kind: type[Row], *columns: Iterable[Any]) -> list[Row]:
    """Makes named tuples without running Python code for each, which takes a third of the time."""
    return list(map(partial(tuple.__new__, kind), zip(*columns, strict=True)))


def _where(groups: Column, condition: Sequence[int]) -> Column:
    """The groups, and -1 where the condition is 0."""
    chosen = groups[:]
    for row in between(condition, 0, 0):
        chosen[row] = -1
    return chosen


def _costs(sums: _Sums) -> list[Cost]:
    """Equal figures share one object, which halves the memory: many functions have one caller, or call nothing."""
    length = len(sums.calls)
    names = dict.fromkeys([*sums.own, *sums.totals])
    both = {name: sums.own.get(name, zeros(length)) + sums.totals.get(name, zeros(length)) for name in names}
    amount_of, firsts = equal_rows(zeros(2 * length, "i"), *both.values())
    amounts = amounts_by_row({name: take(column, firsts) for name, column in both.items()}, len(firsts))
    fields = (sums.calls, sums.primitive, sums.unfinished, amount_of[:length], amount_of[length:])
    cost_of, firsts = equal_rows(*fields)
    *counts, own, total = (take(field, firsts) for field in fields)
    costs = _rows(Cost, *counts, map(amounts.__getitem__, own), map(amounts.__getitem__, total))
    return list(map(costs.__getitem__, cost_of))


def call_graph(tree: Tree, figures: Figures, functions: Sequence[Function], labels: Sequence[Label]) -> CallGraph:
    # First the nodes are sorted into kinds, whose figures all go to the same rows. There are far fewer of those.
    traits = (tree.labels, take(tree.functions, tree.parents), tree.functions, *recursion(*tree, len(functions)))
    kind_of, firsts = equal_rows(*traits)
    label, caller, function, running, edge_running = (take(trait, firsts) for trait in traits)
    del traits
    by_kind = partial(summed, groups=kind_of, length=len(firsts))
    calls, unfinished = by_kind(figures.calls), by_kind(figures.unfinished)
    own = {name: by_kind(column) for name, column in figures.own.items()}
    totals = {name: by_kind(figures.total_of(name)) for name in figures.totalled}

    # The rows of the edges come after those of the functions.
    enclosed, first_under_label = take(_IS_ENCLOSED, running), take(_IS_FIRST_UNDER_ITS_LABEL, running)
    call_of, call_kinds = equal_rows(label, function, enclosed)
    edge_of, edge_kinds = equal_rows(label, caller, function)
    edge_of = take(array("i", range(len(call_kinds), len(call_kinds) + len(edge_kinds))), edge_of)
    every = call_of + edge_of
    primitive = _where(call_of, first_under_label) + _where(edge_of, take(_IS_FIRST_CALL, running))
    # The total of a recursive call is already in that of the call around it.
    outermost = _where(call_of, first_under_label) + _where(edge_of, take((1, 0), edge_running))

    def by_row(column: Column, rows: Column = every) -> Column:
        return summed(column + column, rows, len(call_kinds) + len(edge_kinds))

    own = {name: by_row(column) for name, column in own.items()}
    totals = {name: by_row(column, outermost) for name, column in totals.items()}
    costs = _costs(_Sums(by_row(calls), by_row(calls, primitive), by_row(unfinished), own, totals))

    def named(names: Sequence[Any], numbers: Column, kinds: Column) -> Iterable[Any]:
        return map(names.__getitem__, take(numbers, kinds))

    def places(kinds: Column, *ends: Column) -> list[Iterable[Any]]:
        return [named(labels, label, kinds), *(named(functions, end, kinds) for end in ends)]

    called = between(take(caller, edge_kinds), 0)  # a root has no caller, and so no edge
    edge_costs = map(costs[len(call_kinds) :].__getitem__, called)
    return CallGraph(
        _rows(Call, *places(call_kinds, function), costs[: len(call_kinds)], map(bool, take(enclosed, call_kinds))),
        _rows(Edge, *places(take(edge_kinds, called), caller, function), edge_costs),
    )
