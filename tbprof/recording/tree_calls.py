"""Adds a tree of stacks up into a row for each function and for each call edge, as pstats has them."""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tbprof.model import Call, Cost, Edge, Function, Label
from tbprof.model.columns import numbering, summed, zeros
from tbprof.model.stack_table import amounts_by_row
from tbprof.recording.call_graph import CallGraph

Columns = Mapping[str, Sequence[int]]

# Whether a function was already running when it was called and, if so, whether its label has changed since.
_NOT_RUNNING, _UNDER_THIS_LABEL, _UNDER_ANOTHER_LABEL = range(3)


class Tree(NamedTuple):
    """Each node's parent, and the numbers of its function and its label."""

    parents: Sequence[int]
    functions: Sequence[int]
    labels: Sequence[int]


class Figures(NamedTuple):
    calls: Sequence[int]
    unfinished: Sequence[int]
    own: Columns
    totals: Columns


def _kinds_of_call(tree: Tree, function_count: int) -> tuple[list[Any], Sequence[int]]:
    """Sorts the nodes into kinds whose figures all go to the same rows. Returns the kinds, and the kind of each node.

    A kind is a label, a caller, a function, whether the function was running, and whether that same edge was.
    The walk is depth first, without recursion, as trees can be deep.
    """
    parents, functions, labels = tree
    first_child, next_sibling = (memoryview(array("i", [-1]) * (len(parents) + 1)) for _ in range(2))
    for node, parent in enumerate(parents):
        next_sibling[node] = first_child[parent]
        first_child[parent] = node
    kinds, kind_of = numbering(), memoryview(zeros(len(parents)))
    # For each function, the label and the caller of each of its calls on the present stack.
    running_labels: list[list[int]] = [[] for _ in range(function_count)]
    running_callers: list[list[int]] = [[] for _ in range(function_count)]
    node, caller = first_child[-1], -1
    while node >= 0:
        function, label = functions[node], labels[node]
        if around := running_labels[function]:
            running = _UNDER_THIS_LABEL if around[-1] == label else _UNDER_ANOTHER_LABEL
            kind_of[node] = kinds[label, caller, function, running, caller in running_callers[function]]
        else:
            kind_of[node] = kinds[label, caller, function, _NOT_RUNNING, False]
        if (child := first_child[node]) >= 0:
            around.append(label)
            running_callers[function].append(caller)
            node, caller = child, function
            continue
        while (sibling := next_sibling[node]) < 0 and (node := parents[node]) >= 0:
            running_labels[caller].pop()
            caller = running_callers[caller].pop()
        node = sibling
    return list(kinds), kind_of


def _by_group(figures: Figures, groups: Sequence[int], length: int, outermost: Sequence[int]) -> Figures:
    """The total of a recursive call is already in that of the call around it, so totals go by `outermost`."""
    return Figures(
        summed(figures.calls, groups, length),
        summed(figures.unfinished, groups, length),
        {name: summed(column, groups, length) for name, column in figures.own.items()},
        {name: summed(column, outermost, length) for name, column in figures.totals.items()},
    )


def _rows(figures: Figures, entries: Iterable[tuple[Any, bool, bool]]) -> Iterator[tuple[Any, Cost]]:
    """`entries` has, for each kind: its row's key or None, and whether its calls are primitive and outermost."""
    keys = numbering()
    groups, primitive, outermost = [], [], []
    for key, is_primitive, is_outermost in entries:
        groups.append(group := -1 if key is None else keys[key])
        primitive.append(group if is_primitive else -1)
        outermost.append(group if is_outermost else -1)
    length = len(keys)
    calls, unfinished, own, totals = _by_group(figures, groups, length, outermost)
    amounts = amounts_by_row(own, length), amounts_by_row(totals, length)
    return zip(keys, map(Cost, calls, summed(figures.calls, primitive, length), unfinished, *amounts), strict=True)


def call_graph(tree: Tree, figures: Figures, functions: Sequence[Function], labels: Sequence[Label]) -> CallGraph:
    kinds, kind_of = _kinds_of_call(tree, len(functions))
    figures = _by_group(figures, kind_of, len(kinds), kind_of)
    calls = (
        ((label, function, running == _UNDER_ANOTHER_LABEL), running != _UNDER_THIS_LABEL, running != _UNDER_THIS_LABEL)
        for label, _, function, running, _ in kinds
    )
    edges = (
        ((label, caller, function) if caller >= 0 else None, running == _NOT_RUNNING, not edge_running)
        for label, caller, function, running, edge_running in kinds
    )
    return CallGraph(
        [Call(labels[label], functions[f], cost, enclosed) for (label, f, enclosed), cost in _rows(figures, calls)],
        [Edge(labels[label], functions[a], functions[b], cost) for (label, a, b), cost in _rows(figures, edges)],
    )
