"""Finds the waits of a server that has nothing to do, so that the summary can set them aside."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from tbprof import model
from tbprof.model import Call, Edge, Function, Label, Profile

# Waiting during start-up or inside a request delays someone, so it is that work's cost.
_MAY_IDLE = (model.BACKGROUND, model.LOADING, model.MAIN)
_WAITING_BUILTIN = re.compile(
    r"<built-in method (time\.sleep|select\.select|posix\.(wait\w*|read)|_signal\.(pause|sig\w*wait\w*))>"
    r"|<method '\w+' of 'select\.\w+' objects>"
    r"|<method '(acquire|__enter__|join)' of '_thread\.\w+' objects>"
    r"|<method '(_accept|accept|recv\w*|read)' of '_(socket\.socket|ssl\._SSLSocket)' objects>"
    r"|<method 'get' of '_queue\.SimpleQueue' objects>"
    r"|<method '(switch|run\w*)' of '(greenlet\.greenlet|gevent\.[\w.]+|uvloop\.[\w.]+)' objects>"
)
# Python functions whose own time is a wait: an await, or a call of compiled code that profile hooks do not see.
_WAITING_FUNCTIONS = {
    "asyncio/tasks.py": ("sleep", "_wait", "wait_for"),
    "asyncio/locks.py": ("Event.wait", "Condition.wait"),
    "asyncio/queues.py": ("Queue.get",),
    "asyncio/base_events.py": ("Server.serve_forever",),
    "asyncio/runners.py": ("run", "Runner.run"),
    "gevent/hub.py": ("Hub.run", "sleep"),
}
_MOSTLY = 0.5
_SETTLED = 1e-4


class Idle(NamedTuple):
    busy: Profile  # without the calls that were mostly idle
    by_label: dict[Label, int]
    by_function: dict[Function, int]

    @property
    def total(self) -> int:
        return sum(self.by_label.values())


@cache
def _waits(function: Function) -> bool:
    if function.is_builtin:
        return function == model.WAITING or _WAITING_BUILTIN.fullmatch(function.name) is not None
    return function.name in _WAITING_FUNCTIONS.get(function.file, ())


def is_idle(profile: Profile, label: Label, function: Function) -> bool:
    """Whether the function's own wall time under this label is idle. A script that serves nothing is never idle."""
    return label.activity in _MAY_IDLE and _waits(function) and profile.served


_Place = tuple[int, str, Function]


def _idle_within(waits: list[Call], edges: list[Edge]) -> dict[_Place, float]:
    """Estimate the idle time in each function's total, by sharing a callee's among its callers.

    This only decides which rows to hide. No estimate is shown.
    """
    callers: dict[_Place, Counter[Function]] = defaultdict(Counter)
    for label, caller, callee, cost in edges:
        if caller != callee and label.activity != model.REQUESTS:
            callers[label.process, label.thread, callee][caller] += cost.total["wall"]
    within: dict[_Place, float] = defaultdict(float)
    wave: dict[_Place, float] = defaultdict(float)
    for label, function, cost, _ in waits:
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
    waits = [call for call in profile.calls if measure == "wall" and is_idle(profile, call.label, call.function)]
    by_label: Counter[Label] = Counter()
    by_function: Counter[Function] = Counter()
    for label, function, cost, _ in waits:
        by_label[label] += cost.own["wall"]
        by_function[function] += cost.own["wall"]
    if not waits:
        return Idle(profile, {}, {})

    within = _idle_within(waits, profile.edges)
    totals: Counter[_Place] = Counter()
    for label, function, cost, enclosed in profile.calls:
        if label.activity != model.REQUESTS and not enclosed:
            totals[label.process, label.thread, function] += cost.total["wall"]

    def mostly_idle(call: Call) -> bool:
        label, function = call.label, call.function
        if label.activity == model.REQUESTS or _waits(function):
            return is_idle(profile, label, function)
        place = (label.process, label.thread, function)
        # A function that does real work of its own keeps its row, however long its callees wait.
        works = call.cost.own["wall"] > 0.1 * call.cost.total["wall"]
        return not works and not call.enclosed and within.get(place, 0) > _MOSTLY * totals[place]

    busy = replace(profile, calls=[call for call in profile.calls if not mostly_idle(call)])
    return Idle(busy, dict(by_label), dict((+by_function).most_common()))
