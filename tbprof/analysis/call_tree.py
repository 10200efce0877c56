"""Stacks merged into one tree under headings, and that tree cut down to a size. Trees can be deep: no recursion."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from tbprof.model import Function, Label, StackNode

TOP = -1
SMALLER = Function.builtin("(smaller calls)")  # holds the time of the stacks that were pruned


class Heading(NamedTuple):
    """A frame that is no function, such as a route."""

    kind: str
    name: str


Frame = Function | Heading


class CallTree:
    """Nodes are places in parallel lists, and a parent comes before its children."""

    def __init__(self) -> None:
        self.parents: list[int] = []
        self.frames: list[Frame] = []
        self.own: dict[str, list[int]] = {}  # by the name of a measure, such as "wall"
        self._index: dict[tuple[int, Frame], int] = {}

    def child(self, parent: int, frame: Frame) -> int:
        size = len(self.parents)
        node = self._index.setdefault((parent, frame), size)
        if node == size:
            self.parents.append(parent)
            self.frames.append(frame)
        return node

    def graft(
        self,
        stacks: Sequence[StackNode],
        under: Callable[[Label], int],
        renamed: Mapping[Function, Function] | None = None,
    ) -> list[int]:
        """Put each whole stack under the node that its label asks for. Returns the node of each."""
        under = cache(under)
        functions = [stack.function for stack in stacks]
        if renamed:
            functions = [renamed.get(function, function) for function in functions]
        tops = [under(stack.label) for stack in stacks]
        nodes: list[int] = []
        copies: dict[tuple[int, int], int] = {}

        def copy(index: int, top: int) -> int:
            """The frames that lead to a request belong to the server, and are wanted again under the route."""
            missing = []
            while index >= 0 and (index, top) not in copies:
                missing.append(index)
                index = stacks[index].parent
            node = copies.get((index, top), top)
            for index in reversed(missing):
                node = copies[index, top] = self.child(node, functions[index])
            return node

        for stack, function, top in zip(stacks, functions, tops, strict=True):
            caller = stack.parent
            nodes.append(
                self.child(nodes[caller] if caller >= 0 and tops[caller] == top else copy(caller, top), function)
            )
        return nodes

    def measure(self, name: str, nodes: Sequence[int], amounts: Sequence[int]) -> None:
        """Call it once the tree has all its nodes."""
        own = self.own[name] = [0] * len(self.parents)
        for node, amount in zip(nodes, amounts, strict=True):
            own[node] += amount

    def totals(self, name: str) -> list[int]:
        totals, parents = list(self.own[name]), self.parents
        for node in range(len(totals) - 1, -1, -1):
            if parents[node] != TOP:
                totals[parents[node]] += totals[node]
        return totals

    def pruned(self, worth: Sequence[float], most: int) -> tuple[CallTree, int]:
        """The `most` worthiest nodes at most, and how many others there were. Every total stays as it is.

        No node may be worth more than its parent. Those worth nothing go without a trace.
        """
        bar = sorted(worth, reverse=True)[most] if len(worth) > most else 0
        small, dropped = CallTree(), 0
        nodes: list[int] = []
        sources: list[int] = []
        places = {TOP: TOP}
        for node, (parent, frame, value) in enumerate(zip(self.parents, self.frames, worth, strict=True)):
            if not value:
                continue
            place = places[parent]
            if value > bar:
                place = small.child(place, frame)
            else:
                dropped += 1
                if place == TOP or small.frames[place] is not SMALLER:
                    place = small.child(place, SMALLER)
            places[node] = place
            nodes.append(place)
            sources.append(node)
        for name, own in self.own.items():
            small.measure(name, nodes, [own[node] for node in sources])
        return small, dropped


def time_tree(stacks: Sequence[StackNode], measure: str, heading: Callable[[Label], Heading | None]) -> CallTree:
    """The stacks with their amounts of one measure, as the measure "time"."""
    tree = CallTree()

    def under(label: Label) -> int:
        frame = heading(label)
        return TOP if frame is None else tree.child(TOP, frame)

    tree.measure("time", tree.graft(stacks, under), [node.own[measure] for node in stacks])
    return tree
