"""Finds the waits of a server that has nothing to do, so that the summary can set them aside."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from tbprof import model
from tbprof.analysis import waits
from tbprof.analysis.functions import function_costs
from tbprof.analysis.paths import Paths
from tbprof.model import Call, Cost, Edge, Function, Label, Profile

# Waiting during start-up or inside a request delays someone, so it is that work's cost.
_NEVER_IDLE = (model.IMPORTS, model.INIT, model.REQUESTS)
# The other kinds of wait are how a server or a pool waits for work.
_FOR_AN_ANSWER = (waits.SLEEP, waits.SOCKET, waits.HTTP, waits.GRPC, waits.DATABASE, waits.CHILD)
_MOSTLY = 0.5
_NEARLY_ALL = 0.8
_MANY_TURNS = 5
_SETTLED = 1e-4


class Idle(NamedTuple):
    busy: Profile  # without the calls that were mostly idle
    by_label: dict[Label, int]
    by_function: dict[Function, int]

    @property
    def total(self) -> int:
        return sum(self.by_label.values())


def _waits(function: Function) -> bool:
    return waits.always_waits_on(function) is not None


class Idleness:
    """Tells a wait that someone sat through from a thread's waiting for work, where no unit of work says which."""

    def __init__(self, paths: Paths) -> None:
        self._paths, self._profile = paths, paths.profile

    @cached_property
    def _costs(self) -> dict[Function, Cost]:
        return function_costs([call for call in self._profile.calls if self._paths.is_user_code(call.function)])

    @cached_property
    def _threads(self) -> Counter[Function]:
        """In how many processes and roles each function ran."""
        places = {
            (c.function, c.label.process, c.label.thread) for c in self._profile.calls if c.function in self._costs
        }
        return Counter(function for function, _, _ in places)

    def _is_main_loop(self, function: Function, kind: str, path: int) -> bool:
        """Whether it lasts as long as its thread has work, so that its waits grow with the uptime."""
        cost, elapsed = self._costs.get(function, Cost()), self._profile.elapsed or 0
        if cost.unfinished and cost.calls <= 2 * cost.unfinished:
            return True
        if kind == waits.CHILD and cost.calls <= 1:
            return True
        if not self._profile.counts_calls:
            return cost.total["wall"] >= _NEARLY_ALL * elapsed * self._threads[function]
        length = cost.total["wall"] / (cost.primitive or 1)
        turns = self._calls[self._paths.nodes[path].label, self._paths.nodes[path].function] / (cost.calls or 1)
        return length >= (_MOSTLY if turns >= _MANY_TURNS else _NEARLY_ALL) * elapsed

    @cached_property
    def _calls(self) -> Counter[tuple[Label, Function]]:
        calls: Counter[tuple[Label, Function]] = Counter()
        for label, function, cost, _ in self._profile.calls:
            if _waits(function):
                calls[label, function] += cost.calls
        return calls

    def is_idle(self, path: int) -> bool:
        """For a stack that waits. One in a stream counts as outside any unit."""
        activity = self._paths.nodes[path].label.activity
        if activity in (model.IMPORTS, model.INIT) or (activity == model.MAIN and not self._profile.served):
            return False
        trail, kind = self._paths.user_trails[path], self._paths.waits_on(path)
        if not trail or kind not in _FOR_AN_ANSWER or (activity == model.REQUESTS and kind == waits.SLEEP):
            return True
        return self._is_main_loop(trail[-1], kind, path)


def with_waits_judged(profile: Profile) -> Profile:
    """The profile, knowing which of its waits outside units of work are not idle."""
    if not (profile.paths and profile.served and "wall" in profile.measures):
        return profile
    paths = Paths(profile, "wall")
    idleness = Idleness(paths)
    waited: Counter[tuple[Label, Function]] = Counter()
    sat_through: Counter[tuple[Label, Function]] = Counter()
    callers = set()
    for path in paths.under(lambda label: label.activity not in _NEVER_IDLE):
        node = paths.nodes[path]
        if node.own["wall"] and _waits(node.function):
            waited[node.label, node.function] += node.own["wall"]
            if not idleness.is_idle(path):
                sat_through[node.label, node.function] += node.own["wall"]
                callers |= {(node.label, paths.nodes[above].function) for above in paths.upwards(path)}
    shares = {place: time / waited[place] for place, time in sat_through.items()}
    return replace(profile, sat_through=dict.fromkeys(callers, 1.0) | shares)


def idle_share(profile: Profile, label: Label, function: Function) -> float:
    """How much of the function's own wall time under this label is idle. A script that serves nothing has none."""
    if label.activity in _NEVER_IDLE or not _waits(function) or not profile.served:
        return 0
    return 1 - profile.sat_through.get((label, function), 0)


def is_idle(profile: Profile, label: Label, function: Function) -> bool:
    return idle_share(profile, label, function) > _MOSTLY


_Place = tuple[int, str, Function]


def _idle_within(idlers: list[Call], edges: list[Edge]) -> dict[_Place, float]:
    """Estimate the idle time in each function's total, by sharing a callee's among its callers.

    This only decides which rows to hide. No estimate is shown.
    """
    callers: dict[_Place, Counter[Function]] = defaultdict(Counter)
    for label, caller, callee, cost in edges:
        if caller != callee and label.activity != model.REQUESTS:
            callers[label.process, label.thread, callee][caller] += cost.total["wall"]
    within: dict[_Place, float] = defaultdict(float)
    wave: dict[_Place, float] = defaultdict(float)
    for label, function, cost, _ in idlers:
        wave[label.process, label.thread, function] += cost.own["wall"]
    negligible = sum(wave.values()) * _SETTLED
    for _ in range(200):
        above: dict[_Place, float] = defaultdict(float)
        for place, idle in wave.items():
            within[place] += idle
            total = callers[place].total()
            if idle > negligible and total:
                for caller, time in callers[place].items():
                    above[place[0], place[1], caller] += idle * time / total
        wave = above
    return within


def set_aside(profile: Profile, measure: str) -> Idle:
    idlers = [call for call in profile.calls if measure == "wall" and is_idle(profile, call.label, call.function)]
    by_label: Counter[Label] = Counter()
    by_function: Counter[Function] = Counter()
    for label, function, cost, _ in idlers:
        time = round(cost.own["wall"] * idle_share(profile, label, function))
        by_label[label] += time
        by_function[function] += time
    if not idlers:
        return Idle(profile, {}, {})

    within = _idle_within(idlers, profile.edges)
    totals: Counter[_Place] = Counter()
    for label, function, cost, enclosed in profile.calls:
        if label.activity != model.REQUESTS and not enclosed:
            totals[label.process, label.thread, function] += cost.total["wall"]

    def mostly_idle(call: Call) -> bool:
        label, function = call.label, call.function
        if label.activity == model.REQUESTS or _waits(function):
            return is_idle(profile, label, function)
        if (label, function) in profile.sat_through:
            return False
        place = (label.process, label.thread, function)
        # A function that does real work of its own keeps its row, however long its callees wait.
        works = call.cost.own["wall"] > 0.1 * call.cost.total["wall"]
        return not works and not call.enclosed and within.get(place, 0) > _MOSTLY * totals[place]

    busy = replace(profile, calls=[call for call in profile.calls if not mostly_idle(call)])
    return Idle(busy, dict(by_label), dict((+by_function).most_common()))
