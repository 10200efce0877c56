"""A profile's stacks: the recorded ones, or an estimate from its call edges.

Edges say who called whom, but not on whose behalf. The estimate assumes that a function divides its time among its
callees in the same way whoever called it. Each function's own time, under each label, still adds up exactly.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from tbprof.model import Amounts, Call, Edge, Function, Label, Profile, StackNode

ESTIMATE = (
    "Stacks are an estimate from call edges: each function's own time is exact, but its split among the paths that "
    "lead to it is not, and recursion is folded. `tbprof both` and `tbprof sample` record true stacks."
)
MOST_SPLITS = 30_000  # stacks beyond one for each function and one for each edge
_FINEST_IN_LABEL = 1e-3
_FINEST_IN_PROFILE = 2e-5
_ROUNDING = 0.01
_ROOT = -1


class Stacks(NamedTuple):
    nodes: Sequence[StackNode]
    estimated: bool


class _Graph:
    """One label's call graph. Functions go by their place in `functions`."""

    def __init__(self, calls: list[Call], edges: list[Edge], measure: str) -> None:
        number: dict[Function, int] = {}
        self.own: list[int] = []
        self.total: list[int] = []
        for _, function, cost, _ in calls:
            index = number.setdefault(function, len(number))
            if index == len(self.own):
                self.own.append(0)
                self.total.append(0)
            self.own[index] += cost.own[measure]
            self.total[index] += cost.total[measure]
        self.functions = list(number)
        self.callees: list[dict[int, int]] = [{} for _ in number]
        self.called_for = [0] * len(number)
        for _, caller, callee, cost in edges:
            source, target = number.get(caller), number.get(callee)
            if source is not None and target is not None and source != target:
                # The pure-Python `profile` module counts calls along an edge, but does not time them.
                weight = cost.total[measure] or cost.calls or 1
                self.callees[source][target] = self.callees[source].get(target, 0) + weight
                self.called_for[target] += weight

    def callees_first(self) -> list[int]:
        """A depth-first order. It enters each cycle at its costliest function, so the edge back there comes last."""
        order: list[int] = []
        seen = [False] * len(self.functions)
        pending = sorted(range(len(seen)), key=lambda index: (self.total[index], -self.called_for[index]))
        while pending:
            index = pending.pop()
            if index < 0:
                order.append(~index)
            elif not seen[index]:
                seen[index] = True
                pending.append(~index)
                if callees := self.callees[index]:
                    pending += sorted(callees, key=callees.__getitem__)
        return order

    def shares(self, order: list[int]) -> list[list[tuple[int, float]]]:
        """For each function, the part of it that each caller is due. Edges that close a cycle are left out."""
        callers: list[list[tuple[int, int]]] = [[] for _ in order]
        done = [False] * len(order)
        for index in order:
            done[index] = True
            for callee, weight in self.callees[index].items():
                if done[callee]:
                    callers[callee].append((index, weight))
        shares = []
        for index, sources in enumerate(callers):
            uncalled = self.total[index] - self.called_for[index]
            if not sources or uncalled > _ROUNDING * self.total[index]:
                sources.append((_ROOT, max(uncalled, 1)))
            if len(sources) == 1:
                shares.append([(sources[0][0], 1.0)])
            else:
                whole = sum([weight for _, weight in sources])
                shares.append([(caller, weight / whole) for caller, weight in sources])
        return shares


def _unfold(graph: _Graph, label: Label, measure: str, finest: float, splits: int, nodes: list[StackNode]) -> int:
    """Add the graph's stacks to `nodes`. Returns how many of the `splits` allowed are left."""
    order = graph.callees_first()
    shares = graph.shares(order)
    inclusive: list[float] = list(graph.own)
    for index in order:
        for caller, share in shares[index]:
            if caller != _ROOT:
                inclusive[caller] += share * inclusive[index]

    # For each function: the fraction of it that each of its nodes stands for, largest first.
    placed: dict[int, list[tuple[float, int]]] = {_ROOT: [(1.0, _ROOT)]}
    for index in reversed(order):
        if not inclusive[index]:
            continue
        parts = []
        for caller, share in shares[index]:
            parents, rest = placed[caller], share
            for place in range(1, len(parents)):
                fraction = parents[place][0] * share
                if not splits or fraction * inclusive[index] < finest:
                    break
                parts.append((fraction, parents[place][1]))
                rest -= fraction
                splits -= 1
            # What is too small to split off stays with the caller's largest stack.
            parts.append((rest, parents[0][1]))
        parts.sort(reverse=True)
        own, function = graph.own[index], graph.functions[index]
        times = [int(own * fraction) for fraction, _ in parts]
        times[0] += own - sum(times)
        here = placed[index] = []
        for (fraction, parent), time in zip(parts, times, strict=True):
            here.append((fraction, len(nodes)))
            nodes.append(StackNode(parent, function, label, 0, Amounts({measure: time})))
    return splits


def estimate_stacks(profile: Profile, measure: str, splits: int = MOST_SPLITS) -> list[StackNode]:
    """The nodes have times on `clock` alone, and no call counts."""
    calls: dict[Label, list[Call]] = defaultdict(list)
    edges: dict[Label, list[Edge]] = defaultdict(list)
    for call in profile.calls:
        calls[call.label].append(call)
    for edge in profile.edges:
        edges[edge.label].append(edge)
    graphs = {label: _Graph(rows, edges[label], measure) for label, rows in calls.items()}
    times = {label: sum(graph.own) for label, graph in graphs.items()}
    floor = _FINEST_IN_PROFILE * sum(times.values())
    nodes: list[StackNode] = []
    for label in sorted(graphs, key=lambda label: (-times[label], label)):
        splits = _unfold(graphs[label], label, measure, max(_FINEST_IN_LABEL * times[label], floor), splits, nodes)
    return nodes


def stacks_of(profile: Profile, measure: str) -> Stacks:
    if profile.paths or not profile.calls:
        return Stacks(profile.paths, estimated=False)
    return Stacks(estimate_stacks(profile, measure), estimated=True)


def in_samples(times: Iterable[int], interval: int) -> list[int]:
    """Whole numbers of samples. What one is rounded down by goes to the next, so that their sum stays true."""
    counts = [0, *(so_far // interval for so_far in accumulate(times))]
    return [after - before for before, after in pairwise(counts)]
