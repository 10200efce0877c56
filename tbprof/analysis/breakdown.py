"""What one kept unit did, beside a usual one of its route, as an outline short enough to read."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tbprof.analysis.call_tree import TOP, CallTree
from tbprof.analysis.paths import is_inline
from tbprof.model import REQUESTS, Function, KeptUnit, Profile

MOST_STEPS = 30
_SMALLEST_SHARE = 0.02
_PASSES_ON = 0.03  # a wrapper keeps at most this share of the unit for itself and its other callees


class Step(NamedTuple):
    depth: int
    function: Function
    time: int  # with callees
    usual: int


class Breakdown(NamedTuple):
    unit: KeptUnit
    usual: KeptUnit | None
    steps: list[Step]  # each before those that it called


def _usual_beside(unit: KeptUnit, others: Sequence[KeptUnit], median: int) -> KeptUnit | None:
    """The nearest to the median. One that was kept only for being slow or first is no measure of the rest."""
    later = [other for other in others if other is not unit and "first" not in other.why]
    usual = [other for other in later if "usual" in other.why or other.duration <= median]
    return min(usual, key=lambda other: abs(other.duration - median), default=None)


class Breakdowns:
    """Stacks are matched by their functions, as two units may have run in different processes."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._tree = CallTree()
        self._nodes = {-1: TOP}  # by index into Profile.paths
        self._by_route: dict[str, list[KeptUnit]] = defaultdict(list)
        for unit in profile.kept_units:
            self._by_route[unit.route].append(unit)

    def _node(self, index: int) -> int:
        missing = []
        while index not in self._nodes:
            missing.append(index)
            index = self._profile.paths[index].parent
        node = self._nodes[index]
        for index in reversed(missing):
            stack = self._profile.paths[index]
            # The frames that were entered before the unit began are the server's way to it.
            if node != TOP or stack.label.activity == REQUESTS:
                node = self._tree.child(node, stack.function)
            self._nodes[index] = node
        return node

    def _totals(self, unit: KeptUnit | None) -> Counter[int]:
        """By node, and the whole under TOP."""
        totals: Counter[int] = Counter()
        for index, own in unit.own.items() if unit else ():
            totals[self._node(index)] += own["wall"]
        # A parent has a lower number than its children.
        pending = sorted(-node for node in totals)
        while pending and (node := -heapq.heappop(pending)) != TOP:
            parent = self._tree.parents[node]
            if parent not in totals:
                heapq.heappush(pending, -parent)
            totals[parent] += totals[node]
        return totals

    def _function(self, node: int) -> Function:
        frame = self._tree.frames[node]
        assert isinstance(frame, Function)
        return frame

    def _is_users(self, node: int) -> bool:
        function = self._function(node)
        return self._profile.is_user_code(function) and not is_inline(function)

    def _outline(self, sides: Sequence[Counter[int]], smallest: float) -> Iterator[Step]:
        """Of a run of wrappers it has the first, the last, and the last that is the user's."""
        whole = max(side[TOP] for side in sides)
        callees = defaultdict(list)
        for node in sorted({node for side in sides for node, time in side.items() if time > smallest * whole} - {TOP}):
            callees[self._tree.parents[node]].append(node)

        def below(node: int, depth: int) -> list[tuple[int, int]]:
            return [(callee, depth) for callee in sorted(callees[node], key=lambda callee: sides[0][callee])]

        def passes_on(first: int, node: int) -> bool:
            return all(side[first] - side[node] <= _PASSES_ON * side[TOP] for side in sides)

        pending = below(TOP, 0)
        while pending:
            first, depth = pending.pop()
            run = [first]
            while len(onward := callees[run[-1]]) == 1 and passes_on(first, onward[0]):
                run += onward
            users = [node for node in run if self._is_users(node)]
            # At the top, the first is the server's.
            for node in sorted({*run[: depth and 1], *users[-1:], run[-1]}):
                yield Step(depth, self._function(node), sides[0][node], sides[1][node])
                depth += 1
            pending += below(run[-1], depth)

    def of(self, unit: KeptUnit, median: int) -> Breakdown:
        usual = _usual_beside(unit, self._by_route[unit.route], median)
        sides = (self._totals(unit), self._totals(usual))
        smallest = _SMALLEST_SHARE
        while len(steps := list(self._outline(sides, smallest))) > MOST_STEPS:
            smallest *= 1.5
        return Breakdown(unit, usual, steps)
