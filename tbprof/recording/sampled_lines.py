"""Reads the lines out of a sampler's tree, in which each frame on each of its lines is a node of its own."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tbprof.model import CLOCKS, Amounts, Function, Label, LineTime
from tbprof.model.columns import Column, summed

Sites = Mapping[int, tuple[int, int]]  # by node: its caller's line, and its own


class LinedTree(NamedTuple):
    parents: Sequence[int]
    owners: Sequence[int]  # the node that each becomes once lines are joined, or -1
    sites: Sites
    own: Mapping[str, Column]
    total: Mapping[str, Column]


def costliest_sites(tree: LinedTree) -> Sites:
    """For each joined node, the line that called it for longest, and the line with the most of its own time."""
    times: dict[int, tuple[Counter[int], Counter[int]]] = defaultdict(lambda: (Counter(), Counter()))
    for node, (site, line) in tree.sites.items():
        sites, lines = times[tree.owners[node]]
        sites[site] += tree.total["wall"][node]
        lines[line] += tree.own["wall"][node]
    return {
        owner: (max(sites, key=sites.__getitem__), max(lines, key=lines.__getitem__) if lines.total() else 0)
        for owner, (sites, lines) in times.items()
    }


def _outermost(parents: Sequence[int], groups: Sequence[int]) -> list[int]:
    """The groups, with -1 for a node below another of its group: in a recursion, its time is in that one's total."""
    children: dict[int, list[int]] = defaultdict(list)
    for node, parent in enumerate(parents):
        children[parent].append(node)
    result, pending, running = list(groups), children[-1], Counter[int]()
    while pending:
        if (node := pending.pop()) < 0:
            running[groups[~node]] -= 1
            continue
        result[node] = -1 if running[groups[node]] else groups[node]
        running[groups[node]] += 1
        pending += (~node, *children.get(node, ()))
    return result


def line_times(tree: LinedTree, keys: Sequence[tuple[Label, Function]], key_of: Sequence[int]) -> Iterator[LineTime]:
    """`key_of` gives each joined node's index in `keys`."""
    places: dict[tuple[int, int], int] = {}
    groups = [-1] * len(tree.parents)
    for node, (_, line) in tree.sites.items():
        if line and (owner := tree.owners[node]) >= 0:
            groups[node] = places.setdefault((key_of[owner], line), len(places))
    outermost, clocks = _outermost(tree.parents, groups), [clock for clock in CLOCKS if clock in tree.own]
    own = {clock: summed(tree.own[clock], groups, len(places)) for clock in clocks}
    total = {clock: summed(tree.total[clock], outermost, len(places)) for clock in clocks}
    for (key, line), place in places.items():
        amounts = [Amounts({name: sums[place] for name, sums in by.items() if sums[place]}) for by in (own, total)]
        if amounts[1]:
            yield LineTime(*keys[key], line, *amounts)
