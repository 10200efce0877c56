"""Turns a recorded calling-context tree into stacks, calls and edges."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from operator import add
from typing import Any

from tbprof.model import Call, Cost, Edge, Function, Label, Profile, StackNode

_CALLS, _ENTRIES, _WALL, _WAITED, _AWAITING = range(5)


class RecordedTree:
    """The sum of one process's checkpoints."""

    def __init__(self) -> None:
        self._nodes: list[list[Any]] = []  # parent, function number, tag, thread role
        self._figures: list[list[int]] = []
        self._running: list[int] = []
        self._calibration = {"python": (0.0, 0.0), "builtin": (0.0, 0.0)}
        self.saved_at = 0

    def add_checkpoint(self, record: dict[str, Any]) -> None:
        for node in record["nodes"]:
            if not -1 <= node[0] < len(self._nodes):
                raise IndexError
            self._nodes.append(node)
            self._figures.append([0] * 5)
        for node, *growth in record["costs"]:
            self._figures[node] = list(map(add, self._figures[node], growth))
        self._running = record["running"]
        self.saved_at = record["time"]

    def calibrate(self, record: dict[str, Any]) -> None:
        """For each kind of callee: what tracing one call adds to its own time, and to its caller's."""
        for kind in self._calibration:
            inner, outer = record[kind]
            self._calibration[kind] = (min(max(inner, 0.0), 1e6), min(max(outer, 0.0), 1e6))

    def _overheads(self, functions: Sequence[Function | None]) -> list[float]:
        kinds = [self._calibration["builtin" if f is not None and f.is_builtin else "python"] for f in functions]
        overheads = [0.0] * len(self._nodes)
        for index, (node, figures) in enumerate(zip(self._nodes, self._figures, strict=True)):
            inner, outer = kinds[node[1]]
            overheads[index] += figures[_ENTRIES] * inner
            if node[0] >= 0:
                overheads[node[0]] += figures[_ENTRIES] * outer
        return overheads

    def add_to(
        self, profile: Profile, functions: Sequence[Function | None], label_of: Callable[[str, int], Label]
    ) -> None:
        """`functions` has None for each of tbprof's own, whose callees move up to its caller."""
        tree = _Tree()
        has_cpu = "cpu" in profile.clocks
        # Two code objects can be one function to the reader, and two tags one label.
        distinct: dict[Function, int] = {}
        numbers = [None if f is None else distinct.setdefault(f, len(distinct)) for f in functions]
        labels: dict[Label, int] = {}
        label_number = cache(lambda role, tag: labels.setdefault(label_of(role, tag), len(labels)))
        places: list[int] = []
        for (parent, number, tag, role), figures, overhead in zip(
            self._nodes, self._figures, self._overheads(functions), strict=True
        ):
            place = places[parent] if parent >= 0 else -1
            function = numbers[number]
            if function is not None:
                place = tree.node(place, function, label_number(role, tag))
                calls, _, wall, waited, awaiting = figures
                cpu = max(wall - waited - round(overhead), 0)
                cost = tree.costs[place]
                cost.calls += calls
                cost.self_wall += cpu + min(waited, wall)
                cost.self_cpu += cpu if has_cpu else 0
                cost.awaiting += awaiting
            places.append(place)
        for node in self._running:
            if functions[self._nodes[node][1]] is not None:
                tree.costs[places[node]].unfinished += 1
        tree.sum_up()
        tree.add_to(profile, list(distinct), list(labels))


class _Tree:
    """Functions and labels go by number in here: start-up alone can make 100,000 nodes, and tuples are slow to hash."""

    def __init__(self) -> None:
        self.nodes: list[tuple[int, int, int]] = []  # parent, function, label
        self.costs: list[Cost] = []
        self._index: dict[tuple[int, int, int], int] = {}

    def node(self, parent: int, function: int, label: int) -> int:
        key = (parent, function, label)
        index = self._index.setdefault(key, len(self.nodes))
        if index == len(self.nodes):
            self.nodes.append(key)
            self.costs.append(Cost())
        return index

    def sum_up(self) -> None:
        """Fill in the totals. Time spent suspended counts for a coroutine, and not for the loop that runs it."""
        awaiting_below = [0] * len(self.nodes)
        for index in range(len(self.nodes) - 1, -1, -1):
            parent, cost = self.nodes[index][0], self.costs[index]
            cost.primitive = cost.calls
            cost.total_wall += cost.self_wall
            cost.total_cpu += cost.self_cpu
            if parent >= 0:
                self.costs[parent].total_wall += cost.total_wall
                self.costs[parent].total_cpu += cost.total_cpu
                awaiting_below[parent] += cost.awaiting or awaiting_below[index]
            if cost.awaiting:
                cost.total_wall += cost.awaiting
                cost.self_wall += max(cost.awaiting - awaiting_below[index], 0)

    def _depth_first(self) -> list[int]:
        """Each node's index on the way down, and its complement on the way up. No recursion: trees can be deep."""
        children: dict[int, list[int]] = defaultdict(list)
        for index, node in enumerate(self.nodes):
            children[node[0]].append(index)
        order, pending = [], children[-1]
        while pending:
            index = pending.pop()
            order.append(index)
            if index >= 0:
                pending.append(~index)
                pending.extend(children.get(index, ()))
        return order

    def add_to(self, profile: Profile, functions: Sequence[Function], labels: Sequence[Label]) -> None:
        offset, nodes = len(profile.stacks), self.nodes
        for (parent, function, label), cost in zip(nodes, self.costs, strict=True):
            figures = (cost.calls, cost.self_wall, cost.self_cpu)
            parent = parent + offset if parent >= 0 else -1
            profile.stacks.append(StackNode(parent, functions[function], labels[label], *figures))

        calls: dict[tuple[int, int, bool], Cost] = defaultdict(Cost)
        edges: dict[tuple[int, int, int], Cost] = defaultdict(Cost)
        running: list[list[int]] = [[] for _ in functions]  # the labels of each function's calls on this stack
        running_edges: dict[tuple[int, int], int] = defaultdict(int)
        for index in self._depth_first():
            parent, function, label = nodes[index if index >= 0 else ~index]
            caller = nodes[parent][1] if parent >= 0 else -1
            around = running[function]
            if index < 0:
                around.pop()
                running_edges[caller, function] -= 1
                continue
            cost = self.costs[index]
            recursive = bool(around) and around[-1] == label
            calls[label, function, bool(around) and not recursive].add(cost, recursive=recursive)
            if caller >= 0:
                edge = edges[label, caller, function]
                primitive = edge.primitive + (0 if around else cost.calls)
                edge.add(cost, recursive=running_edges[caller, function] > 0)
                edge.primitive = primitive
            around.append(label)
            running_edges[caller, function] += 1
        for (label, function, enclosed), cost in calls.items():
            profile.calls.append(Call(labels[label], functions[function], cost, enclosed))
        for (label, caller, function), cost in edges.items():
            profile.edges.append(Edge(labels[label], functions[caller], functions[function], cost))
