"""Turns a recorded calling-context tree into stacks, calls and edges.

Functions and labels go by number in here, and figures by column: start-up alone can make 100,000 nodes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import repeat
from operator import add, sub
from typing import Any, NamedTuple

from tbprof.model import MEASURES, Amounts, Call, Cost, Edge, Function, Label, Profile, StackNode
from tbprof.recording.call_graph import CallGraph

Columns = dict[str, list[int]]  # by name, a figure for each node

_FIRST_COLUMNS = ("calls", "entries", "wall", "waited", "awaiting")  # of a record that names none
_NO_MEASURES = ("calls", "entries", "waited", "overlap")


class _Node(NamedTuple):
    parent: int
    function: int
    tag: int
    role: str


class RecordedTree:
    """The sum of one process's checkpoints."""

    def __init__(self) -> None:
        self._nodes: list[_Node] = []
        self._columns: Columns = {}
        self._sites: dict[int, tuple[int, int]] = {}
        self._running: list[int] = []
        self._calibration: dict[str, tuple[float, float]] = {}
        self.sampled = False  # it stands beside another engine's calls
        self.supplement = CallGraph([], [])  # once added, if it is sampled: what those calls lack
        self.saved_at = 0
        self.places: list[int] = []  # once added: each node's index in Profile.paths, or -1
        self._owners: list[int] = []  # where a node's figures go: nowhere, for a frame of ours

    def add_checkpoint(self, record: dict[str, Any]) -> None:
        for node in map(_Node._make, record["nodes"]):
            if not -1 <= node.parent < len(self._nodes):
                raise IndexError
            self._nodes.append(node)
        names = record.get("columns", _FIRST_COLUMNS)
        for name in names:
            self._columns.setdefault(name, [])
        for column in self._columns.values():
            column += repeat(0, len(self._nodes) - len(column))
        if record["costs"]:
            nodes, *growths = zip(*record["costs"], strict=True)
            for name, growth in zip(names, growths, strict=True):
                column = self._columns[name]
                for index, amount in zip(nodes, growth, strict=True):
                    column[index] += amount
        self._sites.update((node, (site, line)) for node, site, line in record.get("sites", ()))
        self._running = record["running"]
        self.sampled = self.sampled or record.get("sampled", False)
        self.saved_at = record["time"]

    def calibrate(self, record: dict[str, Any]) -> None:
        """For each kind of callee: what tracing one call adds to its own time, and to its caller's."""
        for kind in ("python", "builtin"):
            inner, outer = record[kind]
            self._calibration[kind] = (min(max(inner, 0.0), 1e6), min(max(outer, 0.0), 1e6))

    def _overheads(self, functions: Sequence[Function | None]) -> Iterable[int]:
        if not self._calibration:
            return repeat(0, len(self._nodes))
        kinds = [self._calibration["builtin" if f is not None and f.is_builtin else "python"] for f in functions]
        overheads = [0.0] * len(self._nodes)
        for index, (node, entries) in enumerate(zip(self._nodes, self._columns["entries"], strict=True)):
            inner, outer = kinds[node.function]
            overheads[index] += entries * inner
            if node.parent >= 0:
                overheads[node.parent] += entries * outer
        return map(round, overheads)

    def add_to(
        self, profile: Profile, functions: Sequence[Function | None], label_of: Callable[[str, int], Label]
    ) -> None:
        """`functions` has None for each of tbprof's own, whose callees move up to its caller."""
        if not self._nodes:
            return
        # Two code objects can be one function to the reader, and two tags one label.
        distinct: dict[Function, int] = {}
        numbers = [None if f is None else distinct.setdefault(f, len(distinct)) for f in functions]
        labels: dict[Label, int] = {}
        label_number = cache(lambda role, tag: labels.setdefault(label_of(role, tag), len(labels)))
        merged: dict[tuple[int, int, int], int] = {}
        places: list[int] = []
        for parent, number, tag, role in self._nodes:
            place = places[parent] if parent >= 0 else -1
            function = numbers[number]
            if function is not None:
                place = merged.setdefault((place, function, label_number(role, tag)), len(merged))
            places.append(place)
            self._owners.append(-1 if function is None else place)

        self._has_cpu = self.sampled or "cpu" in profile.measures
        columns = _with_cpu(self._columns, self._overheads(functions), known=self._has_cpu)
        tree = _Tree(list(merged), _summed(columns, self._owners, len(merged)))
        self._offset = offset = len(profile.paths)
        self.places = [place + offset if place >= 0 else -1 for place in places]
        sites = {self._owners[node]: lines for node, lines in self._sites.items() if any(lines)}
        profile.paths += tree.stacks(list(distinct), list(labels), sites, offset)
        profile.path_measures = tuple(dict.fromkeys([*profile.path_measures, *tree.own]))
        unfinished = [self._owners[node] for node in self._running]
        if self.sampled:
            self.supplement = tree.supplement(list(distinct), list(labels), unfinished)
        else:
            profile.stacks = profile.paths
            profile.measures = tuple(dict.fromkeys([*profile.measures, *tree.own]))
            profile.counted = "calls" in columns
            calls, edges = tree.call_graph(list(distinct), list(labels), unfinished)
            profile.calls += calls
            profile.edges += edges

    def breakdown(self, names: Sequence[str], rows: Sequence[Sequence[int]]) -> dict[int, Amounts]:
        """One unit's rows as own amounts, by index into Profile.paths. Call it after `add_to`."""
        if not rows:
            return {}
        nodes, *figures = zip(*rows, strict=True)
        places: dict[int, int] = {}
        owners = [self._owners[node] for node in nodes]
        groups = [places.setdefault(owner, len(places)) if owner >= 0 else -1 for owner in owners]
        columns = _with_cpu(dict(zip(names, map(list, figures), strict=True)), repeat(0), known=self._has_cpu)
        own = _own(_summed(columns, groups, len(places)))
        return {place + self._offset: row for place, row in zip(places, _rows(own, len(places)), strict=True) if row}


def _with_cpu(columns: Columns, overheads: Iterable[int], *, known: bool) -> Columns:
    """A thread that is not waiting is on the cpu."""
    if "wall" not in columns:
        return columns
    waits = list(map(min, columns["wall"], columns.get("waited") or repeat(0)))
    cpu = [max(wall - wait - cost, 0) for wall, wait, cost in zip(columns["wall"], waits, overheads, strict=False)]
    return {**columns, "wall": list(map(add, cpu, waits)), **({"cpu": cpu} if known else {})}


def _summed(columns: Columns, groups: Sequence[int], count: int) -> Columns:
    """Each column added up by group. Group -1 is dropped."""
    sums = {}
    for name, column in columns.items():
        summed = [0] * (count + 1)
        if any(column):
            for group, amount in zip(groups, column, strict=True):
                summed[group] += amount
        sums[name] = summed[:-1]
    return sums


def _rows(columns: Columns, count: int) -> list[Amounts]:
    rows = [Amounts() for _ in range(count)]
    for name, column in columns.items():
        if any(column):
            for row, amount in zip(rows, column, strict=True):
                if amount:
                    row[name] = amount
    return rows


def _own_awaiting(awaiting: list[int], parents: Sequence[int]) -> list[int]:
    """An await is recorded for every coroutine on the suspended stack, and is the innermost one's own."""
    own = list(awaiting)
    for node, time in enumerate(awaiting):
        above = parents[node] if time else -1
        while above >= 0 and not awaiting[above]:
            above = parents[above]
        if above >= 0:
            own[above] -= time
    return [max(time, 0) for time in own]


def _own(columns: Columns) -> Columns:
    """The measures, with the awaiting in the wall time, and less the time that was counted elsewhere."""
    order = [*MEASURES, *columns]
    own = {name: columns[name] for name in order if name in columns and name not in _NO_MEASURES}
    if "wall" in own and any(own.get("awaiting", ())):
        own["wall"] = list(map(add, own["wall"], own["awaiting"]))
    if "wall" in own and any(overlaps := columns.get("overlap", ())):
        for name in own.keys() & {"wall", "awaiting"}:
            own[name] = [max(time - overlap, 0) for time, overlap in zip(own[name], overlaps, strict=True)]
    return own


class _Tree:
    def __init__(self, nodes: list[tuple[int, int, int]], columns: Columns) -> None:
        self._nodes = nodes  # parent, function, label
        self._columns = columns
        self._calls = columns.get("calls") or [0] * len(nodes)
        self.parents = [parent for parent, _, _ in nodes]
        self._own_awaiting = _own_awaiting(columns.get("awaiting", []), self.parents)
        self.own = _own({**columns, "awaiting": self._own_awaiting} if "awaiting" in columns else columns)

    def stacks(
        self, functions: Sequence[Function], labels: Sequence[Label], sites: Mapping[int, tuple[int, int]], offset: int
    ) -> Iterator[StackNode]:
        overlaps = self._columns.get("overlap") or [0] * len(self._nodes)
        rows = zip(self._nodes, self._calls, _rows(self.own, len(self._nodes)), overlaps, strict=True)
        for index, ((parent, function, label), calls, own, overlap) in enumerate(rows):
            parent = parent + offset if parent >= 0 else -1
            yield StackNode(parent, functions[function], labels[label], calls, own, *sites.get(index, (0, 0)), overlap)

    def _totals(self) -> Columns:
        """Time spent suspended counts for a coroutine, and not for the loop that runs it."""
        totals = {name: list(self._columns[name]) for name in self.own}
        for name, column in totals.items():
            if name != "awaiting" and any(column):
                for index in range(len(column) - 1, -1, -1):
                    if (parent := self.parents[index]) >= 0:
                        column[parent] += column[index]
        if "awaiting" in totals and "wall" in totals:
            totals["wall"] = list(map(add, totals["wall"], totals["awaiting"]))
        return totals

    def _depth_first(self) -> list[int]:
        """Each node's index on the way down, and its complement on the way up. No recursion: trees can be deep."""
        children: dict[int, list[int]] = defaultdict(list)
        for index, parent in enumerate(self.parents):
            children[parent].append(index)
        order, pending = [], children[-1]
        while pending:
            index = pending.pop()
            order.append(index)
            if index >= 0:
                pending.append(~index)
                pending.extend(children.get(index, ()))
        return order

    def call_graph(
        self, functions: Sequence[Function], labels: Sequence[Label], unfinished: Sequence[int]
    ) -> CallGraph:
        return self._graph(functions, labels, unfinished, self.own, self._totals())

    def supplement(
        self, functions: Sequence[Function], labels: Sequence[Label], unfinished: Sequence[int]
    ) -> CallGraph:
        """What yappi cannot know: the time awaited, that counted elsewhere, and the calls that never ended."""
        own = list(map(sub, self._own_awaiting, self._columns["overlap"]))
        return self._graph(functions, labels, unfinished, {"wall": own}, {"wall": self._columns["awaiting"]})

    def _graph(
        self,
        functions: Sequence[Function],
        labels: Sequence[Label],
        unfinished: Sequence[int],
        own: Columns,
        totals: Columns,
    ) -> CallGraph:
        nodes = self._nodes
        calls, edges = _Groups(len(nodes)), _Groups(len(nodes))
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
            outermost = not around or around[-1] != label
            calls.put(index, (label, function, bool(around) and outermost), primitive=outermost, outermost=outermost)
            if caller >= 0:
                outermost = not running_edges[caller, function]
                edges.put(index, (label, caller, function), primitive=not around, outermost=outermost)
            around.append(label)
            running_edges[caller, function] += 1

        left_open = [0] * (len(nodes) + 1)
        for index in unfinished:
            left_open[index] += 1
        figures = (self._calls, left_open[:-1], own, totals)
        graph = CallGraph([], [])
        for (label, function, enclosed), cost in calls.costs(*figures):
            graph.calls.append(Call(labels[label], functions[function], cost, bool(enclosed)))
        for (label, caller, function), cost in edges.costs(*figures):
            graph.edges.append(Edge(labels[label], functions[caller], functions[function], cost))
        return graph


class _Groups:
    """Which row of calls, or of edges, each node's figures go to."""

    def __init__(self, nodes: int) -> None:
        self._keys: dict[tuple[int, int, int], int] = {}
        self._all, self._primitive, self._outermost = [-1] * nodes, [-1] * nodes, [-1] * nodes

    def put(self, node: int, key: tuple[int, int, int], *, primitive: bool, outermost: bool) -> None:
        self._all[node] = group = self._keys.setdefault(key, len(self._keys))
        if primitive:
            self._primitive[node] = group
        # The total of a recursive call is already in that of the call around it.
        if outermost:
            self._outermost[node] = group

    def costs(
        self, calls: list[int], unfinished: list[int], own: Columns, totals: Columns
    ) -> Iterable[tuple[tuple[int, int, int], Cost]]:
        count = len(self._keys)
        counts = _summed({"calls": calls, "unfinished": unfinished}, self._all, count)
        primitive = _summed({"calls": calls}, self._primitive, count)["calls"]
        own_rows = _rows(_summed(own, self._all, count), count)
        total_rows = _rows(_summed(totals, self._outermost, count), count)
        costs = map(Cost, counts["calls"], primitive, counts["unfinished"], own_rows, total_rows)
        return zip(self._keys, costs, strict=True)
