"""From a graph and its traced steps to rows: one for each op, or for each type or scope."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tbprof.ops.graph import Graph
from tbprof.ops.shapes import KnownShape, Output, merge_shapes
from tbprof.ops.trace import Trace

TOP_LEVEL = "(top level)"


@dataclass
class Cost:
    """Totals for each traced step, keyed by the step's position. An op in a loop runs many times in one step."""

    runs: int = 0
    micros: Counter[int] = field(default_factory=Counter)
    output_bytes: Counter[int] = field(default_factory=Counter)

    def add(self, other: "Cost") -> None:
        self.runs += other.runs
        self.micros.update(other.micros)
        self.output_bytes.update(other.output_bytes)

    @property
    def times(self) -> list[int]:
        return [self.micros[position] for position in sorted(self.micros)]

    @property
    def first(self) -> int | None:
        """The time of the first step. It is shown apart, as loading kernels can make it a thousand times longer."""
        return self.times[0] if self.micros else None

    @property
    def median(self) -> float | None:
        return statistics.median(self.times[1:]) if len(self.micros) > 1 else None

    @property
    def peak_bytes(self) -> int | None:
        return max(self.output_bytes.values(), default=None)

    def sort_key(self) -> tuple[bool, float]:
        return not self.runs, -(self.median if self.median is not None else self.first or 0)


@dataclass
class Op:
    name: str
    type: str | None
    ran_as: str | None  # set where the kernel was of another type than the graph's node
    device: str | None
    in_graph: bool
    cost: Cost
    outputs: list[Output]

    @property
    def type_label(self) -> str:
        return f"{self.type} (ran as {self.ran_as})" if self.ran_as else self.type or "?"


@dataclass
class Group:
    name: str
    ops: int
    cost: Cost


def op_rows(graph: Graph, traces: Sequence[Trace]) -> tuple[list[Op], list[str]]:
    """Return a row for each node and device, slowest first, and the nodes whose shapes contradict the graph."""
    costs: dict[str, dict[str, Cost]] = defaultdict(lambda: defaultdict(Cost))
    kernels: dict[str, str] = {}
    seen: dict[str, dict[int, dict[KnownShape, None]]] = defaultdict(lambda: defaultdict(dict))
    for position, trace in enumerate(traces):
        for execution in trace.executions:
            cost = costs[execution.node][execution.device]
            cost.runs += 1
            cost.micros[position] += execution.micros
            cost.output_bytes[position] += execution.output_bytes
            if execution.type:
                kernels.setdefault(execution.node, execution.type)
            for slot, shape in execution.shapes.items():
                seen[execution.node][slot][shape] = None

    rows, contradicted = [], []
    for name in sorted({*graph, *costs}):
        node, kernel = graph.get(name), kernels.get(name)
        static = node.shapes if node else None
        if static is None and name in costs and not seen[name]:
            static = []  # It ran and produced nothing.
        outputs, contradicts = merge_shapes(static, {slot: list(shapes) for slot, shapes in seen[name].items()})
        if contradicts:
            contradicted.append(name)
        op_type = node.type if node else kernel
        ran_as = kernel if kernel != op_type else None
        for device, cost in (costs.get(name) or {graph[name].device: Cost()}).items():
            rows.append(Op(name, op_type, ran_as, device or None, node is not None, cost, outputs))
    return sorted(rows, key=lambda op: op.cost.sort_key()), contradicted


def group_rows(ops: Iterable[Op], by: str) -> list[Group]:
    costs: dict[str, Cost] = defaultdict(Cost)
    members: dict[str, set[str]] = defaultdict(set)
    for op in ops:
        for name in [op.type_label] if by == "type" else _scopes(op.name):
            costs[name].add(op.cost)
            members[name].add(op.name)
    groups = [Group(name, len(members[name]), costs[name]) for name in sorted(costs)]
    return sorted(groups, key=lambda group: group.cost.sort_key())


def _scopes(name: str) -> list[str]:
    """Every scope around a node, so that a scope's row includes those inside it."""
    return [name[:index] for index, char in enumerate(name) if char == "/"] or [TOP_LEVEL]
