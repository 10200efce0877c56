"""A tree of stacks, packed by column."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, overload

from tbprof.model.calls import Function, Label, StackNode
from tbprof.model.columns import Column, amounts_by_row, counting, equal_rows, summed, take, zeros
from tbprof.model.measures import Amounts

Key = tuple[Label, Function]


class Details(NamedTuple):
    """The fields of a StackNode that are zero for most."""

    site: int = 0
    line: int = 0
    overlap: int = 0


NO_DETAILS = Details()


class StackTable(Sequence[StackNode]):
    """A list of StackNodes in a sixth of their size as objects: a run can have millions.

    Code that looks at a few nodes indexes it. Code that passes over all of them reads the columns, and works out
    whatever depends on the label and the function once for each of `keys`, which are far fewer.
    """

    def __init__(self) -> None:
        self.keys: list[Key] = []  # each once, in the order of their first nodes
        self.key_of = array("i")  # for each node, an index into `keys`
        self.parents = array("i")
        self.calls = zeros(0)
        self.own: dict[str, Column] = {}
        self._details: dict[int, Details] = {}
        self._key_numbers: dict[Key, int] = {}
        self._own_by_key: list[Amounts] = []
        self._unpacked: dict[int, StackNode] = {}

    @classmethod
    def of(cls, nodes: Sequence[StackNode]) -> StackTable:
        if isinstance(nodes, StackTable):
            return nodes
        table = cls()
        measures = dict.fromkeys(name for node in nodes for name in node.own)
        table.add(
            [(node.label, node.function) for node in nodes],
            range(len(nodes)),
            [node.parent for node in nodes],
            [node.calls for node in nodes],
            {name: [node.own.get(name, 0) for node in nodes] for name in measures},
            {index: Details(*node[5:]) for index, node in enumerate(nodes) if any(node[5:])},
        )
        return table

    def add(
        self,
        keys: Sequence[Key],
        key_of: Sequence[int],
        parents: Sequence[int],
        calls: Sequence[int],
        own: Mapping[str, Sequence[int]],
        details: Mapping[int, Details],
    ) -> None:
        """Append another tree, whose indexes count from its own first node and key."""
        offset, known = len(self), self._key_numbers
        numbers = [known.setdefault(key, len(known)) for key in keys]
        self.keys = list(known)
        self.key_of += take(numbers, key_of, "i")
        self.parents += take(counting(len(parents), offset), parents)
        self.calls.extend(calls)
        for name in own:
            if name not in self.own:
                self.own[name] = zeros(offset)
        for name, column in self.own.items():
            column.extend(own.get(name) or zeros(len(parents)))
        self._details.update((index + offset, entry) for index, entry in details.items())
        self._own_by_key = []

    def extend(self, other: StackTable) -> None:
        self.add(other.keys, other.key_of, other.parents, other.calls, other.own, other._details)

    def part(self, nodes: Sequence[int]) -> tuple[StackTable, Column]:
        """A table of these nodes alone, which are in order and include their callers. Also each node's index in it."""
        places = array("i", [-1]) * len(self)
        for place, node in enumerate(nodes):
            places[node] = place
        old_keys = take(self.key_of, nodes)
        key_of, firsts = equal_rows(old_keys)
        part = StackTable()
        part.add(
            [self.keys[key] for key in take(old_keys, firsts)],
            key_of,
            take(places, take(self.parents, nodes)),
            take(self.calls, nodes),
            {name: take(column, nodes) for name, column in self.own.items()},
            {places[node]: details for node, details in self._details.items() if places[node] >= 0},
        )
        return part, places

    def overlapping(self) -> list[int]:
        """The nodes that waited while their unit's time was counted on another stack."""
        return [node for node, details in self._details.items() if details.overlap]

    def column(self, measure: str) -> Column:
        return self.own.get(measure) or zeros(len(self))

    def own_by_key(self) -> list[Amounts]:
        if not self._own_by_key:
            sums = {name: summed(column, self.key_of, len(self.keys)) for name, column in self.own.items()}
            self._own_by_key = amounts_by_row(sums, len(self.keys))
        return self._own_by_key

    def function(self, index: int) -> Function:
        return self.keys[self.key_of[index]][1]

    def details(self, index: int) -> Details:
        return self._details.get(index, NO_DETAILS)

    def _node(self, index: int) -> StackNode:
        label, function = self.keys[self.key_of[index]]
        own = Amounts({name: amount for name, column in self.own.items() if (amount := column[index])})
        return StackNode(self.parents[index], function, label, self.calls[index], own, *self.details(index))

    def __len__(self) -> int:
        return len(self.parents)

    def __iter__(self) -> Iterator[StackNode]:
        return map(self._node, range(len(self)))

    @overload
    def __getitem__(self, index: int) -> StackNode: ...
    @overload
    def __getitem__(self, index: slice) -> list[StackNode]: ...
    def __getitem__(self, index: int | slice) -> StackNode | list[StackNode]:
        if isinstance(index, slice):
            return list(map(self._node, range(len(self))[index]))
        return self._unpacked.get(index) or self._unpacked.setdefault(index, self._node(range(len(self))[index]))
