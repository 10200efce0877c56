"""Says why a route or an activity was slow: the costliest chain of calls, and the functions that did the work."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from tbprof.analysis.functions import edge_costs, function_costs
from tbprof.analysis.idle import is_idle
from tbprof.model import Call, Function, Label, Profile

_SMALLEST_STEP = 0.2
_LEEWAY = 1.05
_PLATEAU = 0.85
_DIVIDES = 0.92
_LONGEST_CHAIN = 5
_SMALLEST_OWN = 0.03
_COSTLIEST = 4


class Share(NamedTuple):
    function: Function
    time: int


class Causes(NamedTuple):
    whole: int  # the busy time of the labels in question
    chain: list[Share]  # by total time; each is reached from the one before, through any number of wrappers
    branch: list[Share]  # the same for the costliest work off that chain
    costliest: list[Share]  # by own time


class _Graph(NamedTuple):
    busy: int
    totals: dict[Function, int]
    callees: dict[Function, list[Share]]


def _heaviest_chain(start: Function, graph: _Graph, seen: set[Function]) -> list[Share]:
    chain = [Share(start, graph.totals[start])]
    seen.add(start)
    while onward := [share for share in graph.callees.get(chain[-1].function, ()) if share.function not in seen]:
        step = max(onward, key=lambda share: share.time)
        if step.time < _SMALLEST_STEP * graph.busy:
            break
        seen.add(step.function)
        chain.append(Share(step.function, graph.totals[step.function]))
    return chain


def _chains(graph: _Graph) -> tuple[list[Share], list[Share]]:
    """The costliest chain of calls, and the costliest that branches off it."""
    # Functions that outlast the activity, such as the main function during start-up, say nothing about it.
    inside = [function for function, total in graph.totals.items() if total <= graph.busy * _LEEWAY]
    if not inside:
        return [], []
    seen: set[Function] = set()
    main = _heaviest_chain(max(inside, key=graph.totals.__getitem__), graph, seen)
    turnings = [share for step in main for share in graph.callees.get(step.function, ()) if share.function not in seen]
    # A label can be entered in more than one place.
    reached = seen | {share.function for caller in graph.totals for share in graph.callees.get(caller, ())}
    turnings += [Share(function, graph.totals[function]) for function in inside if function not in reached]
    turning = max(turnings, key=lambda share: share.time, default=None)
    if turning is None or turning.time < _SMALLEST_STEP * graph.busy:
        return main, []
    return main, _heaviest_chain(turning.function, graph, seen)


def _telling_steps(chain: list[Share], is_telling: Callable[[Function], bool], *, is_branch: bool) -> list[Share]:
    """Wrappers pass nearly all their time on, which makes plateaus in a chain.

    A plateau's first function is where that part of the work begins, and its last is where the work divides. The
    plateau at the top begins with the server's own layers, which say nothing.
    """
    plateaus: list[list[Share]] = []
    for step in chain:
        if not plateaus or step.time < _PLATEAU * plateaus[-1][0].time:
            plateaus.append([])
        plateaus[-1].append(step)
    telling = [steps for plateau in plateaus if (steps := [step for step in plateau if is_telling(step.function)])]
    if telling and not is_branch:
        layers = telling[0]
        dividing = [step for step, inner in pairwise(layers) if inner.time < _DIVIDES * step.time]
        telling[0] = dividing[-1:] + layers[-1:]
    ends = dict.fromkeys(step for steps in telling for step in (steps[0], steps[-1]))
    return list(ends)[:_LONGEST_CHAIN]


def causes(profile: Profile, measure: str, wanted: Callable[[Label], bool]) -> Causes:
    labels = set(filter(wanted, {call.label for call in profile.calls}))
    calls: Sequence[Call] = [
        call
        for call in profile.calls
        if call.label in labels and not (measure == "wall" and is_idle(profile, call.label, call.function))
    ]
    costs = function_costs(calls)
    busy = sum(cost.own[measure] for cost in costs.values())
    totals = {function: cost.total[measure] for function, cost in costs.items()}
    edges: dict[Function, list[Share]] = defaultdict(list)
    for (caller, callee), cost in edge_costs(edge for edge in profile.edges if edge.label in labels).items():
        if callee in totals:
            edges[caller].append(Share(callee, cost.total[measure]))

    def is_telling(function: Function) -> bool:
        return not function.name.endswith(">") and not profile.in_standard_library(function)

    main, side = _chains(_Graph(busy, totals, edges))
    chain, branch = _telling_steps(main, is_telling, is_branch=False), _telling_steps(side, is_telling, is_branch=True)
    own = sorted((Share(f, cost.own[measure]) for f, cost in costs.items()), key=lambda share: -share.time)
    costliest = [share for share in own[:_COSTLIEST] if share.time and share.time >= _SMALLEST_OWN * busy]
    return Causes(busy, chain, branch, costliest)


def slowest_imports(profile: Profile, measure: str, activity: str) -> list[Share]:
    """The packages whose import took longest, each with the packages that it imported."""
    packages: dict[str, Share] = {}
    for function, cost in function_costs([call for call in profile.calls if call.label.activity == activity]).items():
        if function.name == "<module>" and not function.file.startswith(("<", "/")):
            package, share = function.file.partition("/")[0], Share(function, cost.total[measure])
            packages[package] = max(packages.get(package, share), share, key=lambda share: share.time)
    return sorted(packages.values(), key=lambda share: -share.time)[:_LONGEST_CHAIN]
