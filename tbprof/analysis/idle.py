"""Finds the waits of a server that has nothing to do, so that the summary can set them aside."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache, cached_property
from itertools import compress
from typing import NamedTuple

from tbprof import model
from tbprof.analysis import waits
from tbprof.analysis.paths import Paths
from tbprof.model import Call, Cost, Edge, Function, Label, Profile

# Waiting during start-up or inside a request delays someone, so it is that work's cost.
_NEVER_IDLE = (model.IMPORTS, model.INIT, model.REQUESTS)
# The other kinds of wait are how a server or a pool waits for work.
_FOR_AN_ANSWER = (waits.SLEEP, waits.SOCKET, waits.HTTP, waits.GRPC, waits.DATABASE, waits.CHILD)
_CONNECTING = ("socket.connect", "socket.connect_ex", "Loop.create_connection", "streams.open_connection")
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
    def _costs(self) -> dict[tuple[Label, Function], Cost]:
        parts = defaultdict(list)
        for label, function, cost, _ in self._profile.calls:
            if label.activity not in (model.IMPORTS, model.INIT):
                parts[label, function].append(cost)
        return {place: Cost.sum(costs) for place, costs in parts.items()}

    @cached_property
    def _uptime(self) -> int:
        ready = (event.start + event.duration for event in self._profile.events if event.kind == "startup")
        return max((self._profile.elapsed or 0) - min(ready, default=0), 0)

    def _is_main_loop(self, path: int, kind: str) -> bool:
        """Whether the user's function that waits here lasts as long as its thread, so its waits grow with uptime."""
        node, trail = self._paths.nodes[path], self._paths.user_trails[path]
        cost, elapsed = self._costs.get((node.label, trail[-1]), Cost()), self._profile.elapsed or 0
        if not self._profile.counts_calls:
            is_outermost = all(caller.name == "<module>" for caller in trail[:-1])
            return cost.total["wall"] >= _NEARLY_ALL * (self._uptime if is_outermost else elapsed)
        # A call that began during start-up is counted there.
        if cost.calls <= 2 * cost.unfinished or (kind == waits.CHILD and cost.calls <= 1):
            return True
        length = cost.total["wall"] / (cost.primitive or 1)
        turns = self._costs.get((node.label, node.function), Cost()).calls / cost.calls
        if node.label.activity == model.MAIN and cost.calls == 1 and turns >= _MANY_TURNS:
            return True  # a helper process, which may have begun late
        return length >= (_MOSTLY * self._uptime if turns >= _MANY_TURNS else _NEARLY_ALL * elapsed)

    def _is_direct(self, path: int) -> bool:
        """Whether no library stands between the user's code and this wait."""
        return self._paths.library_trails[path][-1:] == self._paths.user_trails[path][-1:]

    @cached_property
    def _direct_waits(self) -> dict[tuple[Label, Function], set[str | None]]:
        """For each of the user's functions, what it waited on itself. One that connects waits on a socket's answer."""
        paths, kinds = self._paths, defaultdict(set)
        keys, key_of = paths.nodes.keys, paths.nodes.key_of
        connects = cache(lambda function: function.name == "create_connection" or function.short_name in _CONNECTING)
        telling = [label.activity not in _NEVER_IDLE and (connects(f) or _waits(f)) for label, f in keys]
        for path in compress(range(len(key_of)), map(telling.__getitem__, key_of)):
            if (trail := paths.user_trails[path]) and self._is_direct(path):
                label, function = keys[key_of[path]]
                kinds[label, trail[-1]].add(None if connects(function) else paths.waits_on(path))
        return kinds

    def _paces_its_loop(self, path: int, kind: str) -> bool:
        """A loop waits for work in one way. Its other waits are a part of that work."""
        kinds = self._direct_waits.get((self._paths.nodes[path].label, self._paths.user_trails[path][-1]), set())
        receives = bool(kinds & {waits.EVENTS, waits.QUEUE}) or (waits.SOCKET in kinds and None not in kinds)
        if kind == waits.SLEEP:
            return not (receives and self._is_direct(path))
        if kind in (waits.HTTP, waits.GRPC, waits.DATABASE) or (kind == waits.SOCKET and None in kinds):
            return not (receives or waits.SLEEP in kinds)
        return True

    @cached_property
    def _only_accepts(self) -> bool:
        """Whether the program opened no connection, so that whatever it reads from a socket is a client's request."""
        profile = self._profile
        if not profile.counts_calls or any(f.short_name in _CONNECTING for f in {c.function for c in profile.calls}):
            return False
        pairs = (edge.caller for edge in profile.edges if edge.callee.short_name.endswith("socketpair"))
        return all(map(profile.in_standard_library, pairs))

    def is_idle(self, path: int) -> bool:
        """For a stack that waits. One in a stream counts as outside any unit."""
        node = self._paths.nodes[path]
        activity = node.label.activity
        if activity in (model.IMPORTS, model.INIT) or (activity == model.MAIN and not self._profile.served):
            return False
        trail, kind = self._paths.user_trails[path], self._paths.waits_on(path)
        if waits.is_embedded_database(node.function) or (kind == waits.FILE and not _waits(node.function)):
            return False
        if not trail or kind not in _FOR_AN_ANSWER or (activity == model.REQUESTS and kind == waits.SLEEP):
            return True
        if kind == waits.SOCKET and self._only_accepts:
            return True
        return self._is_main_loop(path, kind) and self._paces_its_loop(path, kind)


def with_waits_judged(profile: Profile) -> Profile:
    """The profile, knowing which of its waits outside units of work, or in streams, are idle."""
    if not (profile.paths and profile.served and "wall" in profile.measures):
        return profile
    awaited = {unit.route for unit in profile.unit_samples if not unit.stream}
    streams = {unit.route for unit in profile.unit_samples} - awaited
    paths = Paths(profile, "wall")
    idleness = Idleness(paths)
    outside = paths.under(lambda label: label.activity not in _NEVER_IDLE or label.route in streams)
    idle: Counter[tuple[Label, Function]] = Counter()
    whole = dict(zip(paths.nodes.keys, paths.nodes.own_by_key(), strict=True))
    shares: dict[tuple[Label, Function], float] = {}
    for piece in paths.waits_of(outside):
        node = paths.nodes[piece.path]
        if waits.is_embedded_database(node.function):
            continue
        if idleness.is_idle(piece.path):
            idle[node.label, node.function] += node.own["wall"] if _waits(node.function) else piece.time
        else:
            shares.update(((node.label, paths.nodes.function(above)), 0) for above in paths.upwards(piece.path))
    return replace(profile, idle_shares=shares | {key: time / whole[key]["wall"] for key, time in idle.items()})


def idle_share(profile: Profile, label: Label, function: Function) -> float:
    """How much of the function's own wall time under this label is idle. A script that serves nothing has none."""
    if (label, function) in profile.idle_shares:
        return profile.idle_shares[label, function]
    return label.activity not in _NEVER_IDLE and _waits(function) and profile.served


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
        if label.activity == model.REQUESTS or _waits(function) or (label, function) in profile.idle_shares:
            return is_idle(profile, label, function)
        place = (label.process, label.thread, function)
        # A function that does real work of its own keeps its row, however long its callees wait.
        works = call.cost.own["wall"] > 0.1 * call.cost.total["wall"]
        return not works and not call.enclosed and within.get(place, 0) > _MOSTLY * totals[place]

    busy = replace(profile, calls=[call for call in profile.calls if not mostly_idle(call)])
    return Idle(busy, dict(by_label), dict((+by_function).most_common()))
