"""Says why a route or an activity was slow: the costliest chain of calls, and the functions that did the work."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tbprof.analysis.functions import edge_costs, function_costs
from tbprof.analysis.idle import is_idle
from tbprof.model import Call, Clock, Function, Label, Profile

_SMALLEST_STEP = 0.15  # of the chain's start
_PLATEAU = 0.85
_LONGEST_CHAIN = 5
_SMALLEST_OWN = 0.03
_COSTLIEST = 4


class Share(NamedTuple):
    function: Function
    time: int


class Causes(NamedTuple):
    whole: int
    chain: list[Share]  # by total time; each is reached from the one before, through any number of wrappers
    costliest: list[Share]  # by own time


def _heaviest_chain(totals: dict[Function, int], edges: dict[Function, list[Share]], ceiling: float) -> list[Share]:
    # Functions that outlast the activity, such as the main function during start-up, say nothing about it.
    candidates = [Share(*item) for item in totals.items() if item[1] <= ceiling]
    if not candidates:
        return []
    chain = [max(candidates, key=lambda share: share.time)]
    seen = {chain[0].function}
    while onward := [share for share in edges.get(chain[-1].function, ()) if share.function not in seen]:
        step = max(onward, key=lambda share: share.time)
        if step.time < _SMALLEST_STEP * chain[0].time:
            break
        seen.add(step.function)
        chain.append(Share(step.function, totals[step.function]))
    return chain


def _telling_steps(chain: list[Share], is_telling: Callable[[Function], bool]) -> list[Share]:
    """Wrappers pass nearly all their time on, which makes plateaus in the chain. Keep the ends of each."""
    plateaus: list[list[Share]] = []
    for step in chain:
        if not plateaus or step.time < _PLATEAU * plateaus[-1][0].time:
            plateaus.append([])
        plateaus[-1].append(step)
    ranked: list[tuple[int, Share]] = []
    for number, plateau in enumerate(plateaus):
        steps = [step for step in plateau if is_telling(step.function)]
        for distance, step in enumerate(reversed(steps)):
            opens_branch = number > 0 and step is steps[0]
            ranked.append((min(distance, 1) if opens_branch else distance, step))
    best = sorted(ranked, key=lambda pair: pair[0])[:_LONGEST_CHAIN]
    kept = {step for _, step in best}
    return [step for step in chain if step in kept]


def causes(profile: Profile, clock: Clock, wanted: Callable[[Label], bool], whole: int | None = None) -> Causes:
    """`whole` is what shares are shares of: by default, the busy time of the wanted labels."""
    labels = set(filter(wanted, {call.label for call in profile.calls}))
    calls: Sequence[Call] = [
        call
        for call in profile.calls
        if call.label in labels and not (clock == "wall" and is_idle(profile, call.label, call.function))
    ]
    costs = function_costs(calls)
    busy = sum(cost.self_time(clock) for cost in costs.values())
    totals = {function: cost.total_time(clock) for function, cost in costs.items()}
    edges: dict[Function, list[Share]] = defaultdict(list)
    for (caller, callee), cost in edge_costs(edge for edge in profile.edges if edge.label in labels).items():
        if callee in totals:
            edges[caller].append(Share(callee, cost.total_time(clock)))

    def is_telling(function: Function) -> bool:
        return not function.name.endswith(">") and not profile.in_standard_library(function)

    chain = _telling_steps(_heaviest_chain(totals, edges, busy * 1.05), is_telling)
    own = sorted((Share(f, cost.self_time(clock)) for f, cost in costs.items()), key=lambda share: -share.time)
    costliest = [share for share in own[:_COSTLIEST] if share.time and share.time >= _SMALLEST_OWN * busy]
    return Causes(whole or busy, chain, costliest)


def slowest_imports(profile: Profile, clock: Clock, activity: str) -> list[Share]:
    """The packages whose import took longest, each with the packages that it imported."""
    packages: dict[str, Share] = {}
    for function, cost in function_costs([call for call in profile.calls if call.label.activity == activity]).items():
        if function.name == "<module>" and not function.file.startswith(("<", "/")):
            package, share = function.file.partition("/")[0], Share(function, cost.total_time(clock))
            packages[package] = max(packages.get(package, share), share, key=lambda share: share.time)
    return sorted(packages.values(), key=lambda share: -share.time)[:_LONGEST_CHAIN]
