"""Turns memray's capture into the recording's `held` record: a tree of lines, and the bytes that each holds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import compress, count
from operator import ne
from typing import NamedTuple

from tbprof.agent import labels, threads
from tbprof.agent.engines.memory.function_names import Function, FunctionNames
from tbprof.agent.engines.memory.generations import tag_and_generation
from tbprof.agent.engines.memory.lanes import Owner
from tbprof.agent.engines.memory.tracker import Allocation, Frame, Snapshot
from tbprof.recording.own_code import ACTIVITY_FRAME, PACKAGE

_NO_FRAME = Function("(outside Python)", "~", 0)
_MOST_STEPS = 500


class _Position(NamedTuple):
    """Where a walk down a stack has got to."""

    node: int
    tag: int
    generation: int


class HeldTree:
    def __init__(self, imports_tag: int) -> None:
        self._imports_tag = imports_tag
        self._function_of = cache(FunctionNames().of)
        self.functions: dict[Function, int] = {}
        self.nodes: dict[tuple[int, int, int, str, int], int] = {}  # parent, function, tag, role, line
        self._retained: dict[tuple[int, int], int] = defaultdict(int)  # by node and generation
        self._peak: dict[tuple[int, int], int] = defaultdict(int)
        self.blocks: dict[tuple[int, int], int] = defaultdict(int)  # the part of the retained that is in blocks
        # The last walk, as a stack can be hundreds deep and differs from the next only at its end.
        self._owner: Owner | None = None
        self._frames: list[Frame] = []
        self._positions: list[_Position] = []

    def _node(self, parent: int, function: Function, tag: int, role: str, line: int) -> int:
        number = self.functions.setdefault(function, len(self.functions))
        return self.nodes.setdefault((parent, number, tag, role, max(line, 0)), len(self.nodes))

    def _step(self, position: _Position, frame: Frame, role: str) -> _Position:
        (node, tag, generation), (name, path, line) = position, frame
        if tag == labels.PROFILER:
            return position
        if path.startswith(PACKAGE):
            return _Position(node, *tag_and_generation(name)) if name.startswith(ACTIVITY_FRAME) else position
        if tag == labels.STARTUP and role == threads.MAIN and name == "_find_and_load":
            tag = self._imports_tag
        return _Position(self._node(node, self._function_of(frame), tag, role, line), tag, generation)

    def _walk(self, owner: Owner, frames: list[Frame]) -> _Position:
        if owner != self._owner:
            self._owner, self._frames, self._positions = owner, [], [_Position(-1, owner.tag, 0)]
        shared = next(compress(count(), map(ne, frames, self._frames)), min(len(frames), len(self._frames)))
        del self._positions[shared + 1 :]
        for frame in frames[shared:]:
            self._positions.append(self._step(self._positions[-1], frame, owner.role))
        self._frames = frames
        return self._positions[-1]

    def add(self, owner: Owner, allocation: Allocation) -> None:
        node, tag, generation = self._walk(owner, allocation.frames[::-1])
        if tag == labels.PROFILER:
            return
        if node < 0:
            node = self._node(node, _NO_FRAME, tag, owner.role, 0)
        self._retained[node, generation] += allocation.retained
        self._peak[node, generation] += allocation.peak
        if allocation.in_blocks:
            self.blocks[node, generation] += allocation.retained

    @property
    def retained(self) -> int:
        return sum(self._retained.values())

    def rows(self) -> list[tuple[int, int, int, int]]:
        """Node, generation, retained bytes, and bytes at the peak."""
        return [(*key, retained, self._peak[key]) for key, retained in self._retained.items()]


def floor(snapshots: Iterable[Snapshot], began: int, ended: int, at_end: int) -> list[tuple[int, int]]:
    """For some moments, the least that the heap held from then on: its size without what was only borrowed."""
    steps, least = [(ended, at_end)], at_end
    for snapshot in reversed(list(snapshots)):
        least = min(least, snapshot.heap)
        steps.append((min(began + snapshot.time, ended), least))
    return steps[:: len(steps) // _MOST_STEPS + 1][::-1]
