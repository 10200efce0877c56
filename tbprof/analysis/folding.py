"""Making a tree of stacks smaller, without changing any total under any label."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tbprof.model import BUILTIN_FILE, Amounts, Function, Label, StackNode

SMALLER_CALLS = Function("(smaller calls)", BUILTIN_FILE, 0, BUILTIN_FILE)


class Folded(NamedTuple):
    nodes: Sequence[StackNode]
    gone: list[StackNode]


def costliest_first(nodes: Sequence[StackNode], measures: Sequence[str]) -> list[int]:
    """Indexes, by the share of each of `measures` that a stack and its callees hold. No callee precedes its caller."""
    whole = Amounts.sum(node.own for node in nodes)
    shares = [sum(abs(node.own[name] / whole[name]) for name in measures if whole[name]) for node in nodes]
    for index in reversed(range(len(nodes))):
        if nodes[index].parent >= 0:
            shares[nodes[index].parent] += shares[index]
    return sorted(range(len(nodes)), key=lambda index: -shares[index])


def fold(nodes: Sequence[StackNode], keep: set[int]) -> Folded:
    """Give what is not in `keep` to the nearest caller that is.

    It goes in a frame below that caller, whose own time would otherwise be overstated.
    """
    kept: list[StackNode] = []
    gone: dict[tuple[int, Label], list[StackNode]] = defaultdict(list)
    place = {-1: -1}
    for index, node in enumerate(nodes):
        caller = place[node.parent]
        if index in keep:
            place[index] = len(kept)
            kept.append(node._replace(parent=caller))
        else:
            place[index] = caller
            gone[caller, node.label].append(node)
    for (caller, label), group in gone.items():
        calls, own = sum(node.calls for node in group), Amounts.sum(node.own for node in group)
        kept.append(StackNode(caller, SMALLER_CALLS, label, calls, own))
    return Folded(kept, [node for group in gone.values() for node in group])
