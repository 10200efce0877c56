"""Turns the rows and edges that yappi counted into calls, with tbprof's own frames spliced out."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from tbprof.model import Amounts, Call, Cost, Edge, Function, Label, Profile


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


def add_call_graph(
    profile: Profile,
    record: dict[str, Any],
    functions: Sequence[Function | None],
    label_of: Callable[[str, int], Label],
) -> None:
    """`functions` has None for each of tbprof's own."""
    clock = record["clock"]
    places: list[tuple[Label, Any]] = []
    own = set()
    for index, (role, tag, number, *figures, enclosed) in enumerate(record["rows"]):
        label, function = label_of(role, tag), functions[number]
        places.append((label, function))
        if function is None:
            own.add(index)
        else:
            profile.calls.append(Call(label, function, _cost(clock, *figures), bool(enclosed)))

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
            profile.edges.append(Edge(label, places[caller][1], function, cost))
            continue
        # A frame of ours stands in for one function and calls it once, so its callers' shares are the callee's.
        for real_caller, share in real_callers[caller].items():
            cost = _cost(clock, *(round(figure * share) for figure in (calls, primitive, 0, own_time, total)))
            profile.edges.append(Edge(label, places[real_caller][1], function, cost))
