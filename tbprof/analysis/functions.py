"""Costs by function and by call edge, summed over labels."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tbprof.model import Amounts, Call, Cost, Edge, Function, Label, Profile


class FunctionRow(NamedTuple):
    function: Function
    cost: Cost
    tottime: int
    cumtime: int
    counts_resumptions: bool = False
    rough: bool = False

    @property
    def tottime_per_call(self) -> float:
        return self.tottime / self.cost.calls if self.cost.calls else 0.0

    @property
    def cumtime_per_call(self) -> float:
        """Per primitive call, as in pstats."""
        return self.cumtime / self.cost.primitive if self.cost.primitive else 0.0


SORT_KEYS: dict[str, Callable[[FunctionRow], float]] = {
    "ncalls": lambda row: row.cost.calls,
    "tottime": lambda row: row.tottime,
    "tottime-percall": lambda row: row.tottime_per_call,
    "cumtime": lambda row: row.cumtime,
    "cumtime-percall": lambda row: row.cumtime_per_call,
}
NEEDS_CALL_COUNTS = ("ncalls", "tottime-percall", "cumtime-percall")


def _covering(cost: Cost) -> Cost:
    """A recursive call's total is in that of the call around it, which a filter or the end of the run can cut off."""
    short = {name: own for name, own in cost.own.items() if own > cost.total[name]}
    return cost._replace(total=Amounts({**cost.total, **short})) if short else cost


def function_costs(calls: Sequence[Call]) -> dict[Function, Cost]:
    costs: dict[Function, list[Cost]] = defaultdict(list)
    enclosed = [call for call in calls if call.enclosed]
    twice_seen = {call.function for call in enclosed}
    hosts: dict[tuple[int, str, Function], set[Label]] = defaultdict(set)
    for label, function, cost, is_enclosed in calls:
        if not is_enclosed:
            costs[function].append(cost)
            # Without a total, these are only the deeper calls of a recursion that another label began.
            if twice_seen and function in twice_seen and cost.total:
                hosts[label.process, label.thread, function].add(label)
    for label, function, cost, _ in enclosed:
        is_counted_already = hosts[label.process, label.thread, function] - {label}
        costs[function].append(cost.as_recursive() if is_counted_already else cost)
    return {function: _covering(Cost.sum(parts)) for function, parts in costs.items()}


def edge_costs(edges: Iterable[Edge]) -> dict[tuple[Function, Function], Cost]:
    """Keyed by caller and callee."""
    costs: dict[tuple[Function, Function], list[Cost]] = defaultdict(list)
    for _, caller, callee, cost in edges:
        costs[caller, callee].append(cost)
    return {pair: Cost.sum(parts) for pair, parts in costs.items()}


def _row(profile: Profile, function: Function, cost: Cost, measure: str) -> FunctionRow:
    marks = function in profile.resumable, cost.is_rough(measure)
    return FunctionRow(function, cost, cost.own[measure], cost.total[measure], *marks)


def function_rows(profile: Profile, measure: str) -> list[FunctionRow]:
    """In the order of their names, so that ties come out the same in every sort."""
    costs = function_costs(profile.calls)
    return [_row(profile, function, costs[function], measure) for function in sorted(costs)]


def sort_rows(rows: Iterable[FunctionRow], key: str) -> list[FunctionRow]:
    return sorted(rows, key=SORT_KEYS[key], reverse=True)


def matching(rows: Iterable[FunctionRow], text: str | None) -> list[FunctionRow]:
    return [row for row in rows if text is None or text in str(row.function)]


def named(rows: Sequence[FunctionRow], name: str) -> list[FunctionRow]:
    """The functions of that name, with or without their class or module. Failing that, those that contain it."""

    def is_called(function: Function) -> bool:
        return any(f".{spelling}".endswith(f".{name}") for spelling in (function.name, function.short_name))

    return [row for row in rows if is_called(row.function)] or matching(rows, name)


def neighbours(profile: Profile, measure: str, *, callers: bool) -> dict[Function, list[FunctionRow]]:
    """For each function, its callers or else its callees, each with what the calls between the two cost."""
    found: dict[Function, list[FunctionRow]] = defaultdict(list)
    for (caller, callee), cost in edge_costs(profile.edges).items():
        row = _row(profile, callee, _covering(cost), measure)
        found[callee if callers else caller].append(row._replace(function=caller) if callers else row)
    return {function: sort_rows(rows, "cumtime") for function, rows in found.items()}
