"""Turns the rows and edges that yappi counted into calls, with tbprof's own frames spliced out."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from tbprof.model import TRACING, Amounts, Call, Cost, Edge, Function, Label, Profile

Key = TypeVar("Key", bound=Hashable)


class CallGraph(NamedTuple):
    calls: list[Call]
    edges: list[Edge]


def _cost(clock: str, calls: int, primitive: int, unfinished: int, own: int, total: int) -> Cost:
    return Cost(calls, primitive, unfinished, Amounts({clock: max(own, 0)}), Amounts({clock: max(total, 0)}))


def _real_callers(row: int, callers: dict[int, list[tuple[int, int]]], own: set[int]) -> dict[int, float]:
    """The program's rows that reached the own frame `row`, each with its share of the calls."""
    shares: dict[int, float] = defaultdict(float)
    pending, seen = [(row, 1.0)], {row}
    while pending:
        current, share = pending.pop()
        sources = [(caller, calls) for caller, calls in callers[current] if caller not in seen]
        total = sum(calls for _, calls in sources) or 1
        for caller, calls in sources:
            if caller in own:
                seen.add(caller)
                pending.append((caller, share * calls / total))
            else:
                shares[caller] += share * calls / total
    return shares


def _counted(
    record: dict[str, Any], functions: Sequence[Function | None], label_of: Callable[[str, int], Label]
) -> CallGraph:
    """`functions` has None for each of tbprof's own."""
    clock, graph = record["clock"], CallGraph([], [])
    places: list[tuple[Label, Any]] = []
    own = set()
    for index, (role, tag, number, *figures, enclosed) in enumerate(record["rows"]):
        label, function = label_of(role, tag), functions[number]
        places.append((label, function))
        if function is None:
            own.add(index)
        else:
            graph.calls.append(Call(label, function, _cost(clock, *figures), bool(enclosed)))

    callers: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for caller, callee, calls, *_ in record["edges"]:
        if callee in own:
            callers[callee].append((caller, calls))
    real_callers = {row: _real_callers(row, callers, own) for row in own}

    for caller, callee, calls, primitive, own_time, total in record["edges"]:
        if callee in own:
            continue
        label, function = places[callee]
        if caller not in own:
            cost = _cost(clock, calls, primitive, 0, own_time, total)
            graph.edges.append(Edge(label, places[caller][1], function, cost))
            continue
        # A frame of ours stands in for one function and calls it once, so its callers' shares are the callee's.
        for real_caller, share in real_callers[caller].items():
            cost = _cost(clock, *(round(figure * share) for figure in (calls, primitive, 0, own_time, total)))
            graph.edges.append(Edge(label, places[real_caller][1], function, cost))
    return graph


def _sums(costs: Iterable[tuple[Key, Cost]], more: Iterable[tuple[Key, Cost]], clock: str) -> dict[Key, Cost]:
    """`more` can take own time away, so the two must become one row."""
    sums: dict[Key, Cost] = {}
    for key, cost in costs:
        sums[key] = Cost.sum([sums[key], cost]) if key in sums else cost
    for key, cost in more:
        if cost.unfinished or cost.own[clock] or cost.total[clock] or cost.total[TRACING]:
            whole = Cost.sum([sums.get(key, Cost()), cost])
            own, total = (Amounts({name: max(each[name], 0) for name in (clock, TRACING)}) for each in whole[-2:])
            sums[key] = whole._replace(own=own, total=total)
    return sums


def add_call_graph(
    profile: Profile,
    record: dict[str, Any],
    functions: Sequence[Function | None],
    label_of: Callable[[str, int], Label],
    supplement: CallGraph,
) -> None:
    graphs = (_counted(record, functions, label_of), supplement)
    calls, more_calls = ([((c.label, c.function, c.enclosed), c.cost) for c in graph.calls] for graph in graphs)
    for (label, function, enclosed), cost in _sums(calls, more_calls, record["clock"]).items():
        profile.calls.append(Call(label, function, cost, enclosed))
    edges, more_edges = ([((e.label, e.caller, e.callee), e.cost) for e in graph.edges] for graph in graphs)
    profile.edges += [Edge(*key, cost) for key, cost in _sums(edges, more_edges, record["clock"]).items()]
