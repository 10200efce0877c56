"""Stacks merged into one tree under headings, and that tree cut down to a size. Trees can be deep: no recursion."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import compress
from typing import NamedTuple

from tbprof.model import Function, Label, StackNode
from tbprof.model.columns import Column, summed, with_descendants, zeros
from tbprof.model.stack_table import StackTable

TOP = -1
_MOST_DISTINCT_FRAMES = 2**31 - 1  # odd, so that both halves of a key reach its hash
SMALLER = Function.builtin("(smaller calls)")  # holds the time of the stacks that were pruned


class Heading(NamedTuple):
    """A frame that is no function, such as a route."""

    kind: str
    name: str


Frame = Function | Heading


class CallTree:
    """Nodes are places in parallel lists, and a parent comes before its children."""

    def __init__(self) -> None:
        self.parents = array("i")
        self.frames: list[Frame] = []
        self.own: dict[str, Column] = {}  # by the name of a measure, such as "wall"
        self.places = array("i")  # of a pruned tree: where each node of the whole one went, or TOP
        self._numbers: dict[Frame, int] = {}
        self._numbered: list[Frame] = []
        self._frame_numbers = array("i")
        self._index: dict[int, int] = {}  # by a parent and a frame's number, in one integer to save memory

    def number(self, frame: Frame) -> int:
        """For `numbered_child`, which spares a large tree the hashing of a frame for each node."""
        number = self._numbers.setdefault(frame, len(self._numbers))
        if number == len(self._numbered):
            self._numbered.append(frame)
        return number

    def numbered_child(self, parent: int, number: int) -> int:
        size = len(self.frames)
        node = self._index.setdefault(parent * _MOST_DISTINCT_FRAMES + number, size)
        if node == size:
            self.parents.append(parent)
            self.frames.append(self._numbered[number])
            self._frame_numbers.append(number)
        return node

    def child(self, parent: int, frame: Frame) -> int:
        return self.numbered_child(parent, self.number(frame))

    def graft(
        self,
        stacks: Sequence[StackNode],
        under: Callable[[Label], int],
        renamed: Mapping[Function, Function] | None = None,
    ) -> Column:
        """Put each whole stack under the node that its label asks for. Returns the node of each."""
        table, under, child = StackTable.of(stacks), cache(under), self.numbered_child
        parents, key_of = table.parents, table.key_of
        frames = [self.number((renamed or {}).get(function, function)) for _, function in table.keys]
        tops = [under(label) for label, _ in table.keys]
        nodes = zeros(0)
        copies: dict[tuple[int, int], int] = {}

        def copy(index: int, top: int) -> int:
            """The frames that lead to a request belong to the server, and are wanted again under the route."""
            missing = []
            while index >= 0 and (index, top) not in copies:
                missing.append(index)
                index = parents[index]
            node = copies.get((index, top), top)
            for index in reversed(missing):
                node = copies[index, top] = child(node, frames[key_of[index]])
            return node

        for caller, key in zip(parents, key_of, strict=True):
            is_in_place = caller >= 0 and tops[key_of[caller]] == tops[key]
            nodes.append(child(nodes[caller] if is_in_place else copy(caller, tops[key]), frames[key]))
        return nodes

    def measure(self, name: str, nodes: Sequence[int], amounts: Sequence[int]) -> None:
        """Call it once the tree has all its nodes."""
        self._index.clear()  # the largest part of a tree, and no longer needed
        self.own[name] = summed(amounts, nodes, len(self.parents))

    def totals(self, name: str) -> Column:
        return with_descendants(self.own[name], self.parents)

    def own_by_frame(self, name: str) -> Counter[Frame]:
        sums = summed(self.own[name], self._frame_numbers, len(self._numbered))
        return Counter(dict(zip(self._numbered, sums, strict=True)))

    def pruned(self, worth: Sequence[float], most: int) -> tuple[CallTree, int]:
        """The `most` worthiest nodes at most, and how many others there were. Every total stays as it is.

        No node may be worth more than its parent. Those worth nothing go without a trace.
        """
        bar = sorted(worth)[-most - 1] if len(worth) > most else 0
        small, dropped = CallTree(), 0
        places = array("i", [TOP]) * (len(worth) + 1)  # the last is that of TOP
        for node in compress(range(len(worth)), worth):
            place = places[self.parents[node]]
            if worth[node] > bar:
                place = small.child(place, self.frames[node])
            else:
                dropped += 1
                if place == TOP or small.frames[place] is not SMALLER:
                    place = small.child(place, SMALLER)
            places[node] = place
        places.pop()
        for name, own in self.own.items():
            small.measure(name, places, own)
        small.places = places
        return small, dropped


def time_tree(stacks: Sequence[StackNode], measure: str, heading: Callable[[Label], Heading | None]) -> CallTree:
    """The stacks with their amounts of one measure, as the measure "time"."""
    tree = CallTree()

    def under(label: Label) -> int:
        frame = heading(label)
        return TOP if frame is None else tree.child(TOP, frame)

    table = StackTable.of(stacks)
    tree.measure("time", tree.graft(table, under), table.column(measure))
    return tree
