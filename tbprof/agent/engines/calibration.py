"""Measures what tracing adds to each kind of call, by running small loops with the hooks off and on."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from tbprof.agent import labels

_TURNS = 80
_ROUNDS = 7
_ATTEMPTS = 12
_AGREEMENT = 0.8  # of the second fastest round with the second slowest
# Longer gaps between events tend to be spent in compiled code, which tracing does not slow.
_BYTECODE_REACH_NANOSECONDS = 2000

# Compiled apart, as the tracer passes over the functions of tbprof's own files. Each loop makes four calls a turn.
# Events cost more far into a function, where an offset is too large to be one of Python's ready-made integers. So,
# as in real code, half of the calls are there: they come after a long branch that is not taken.
_LOOPS = """
class Item:
    def __init__(self): self.size, self.name = 3, "item"
    def method(self, number): return number
def function(number): return number
def numbers(turns):
    for number in turns:
        yield number; yield number
        FAR
        yield number; yield number

def python(turns, item, table):
    for number in turns:
        function(number); item.method(number)
        FAR
        function(number); item.method(number)
def resumption(turns, item, table):
    for number in numbers(turns): pass
def builtin(turns, item, table):
    for number in turns:
        isinstance(number, int); abs(number)
        FAR
        len(table); getattr(item, "size")
def method(turns, item, table):
    for number in turns:
        table.get(number); item.name.isdigit()
        FAR
        table.get(number); item.name.isdigit()
def unlisted(turns, item, table):
    for number in turns:
        type(number); float(number)
        FAR
        range(number); bool(number)
def nothing(turns, item, table):
    pass
def bytecode(turns, item, table):
    for number in turns:
        pair = (number, item.size + 0.5)
        if item.name in table or number > item.size: table[0] = [pair[1] * 2, f"{item.name}!"]
""".replace("FAR", "if number is None: number" + ".real" * 64)
_KINDS = ("python", "resumption", "builtin", "method", "unlisted")  # in the order of cost.h
_CALLS = 4 * _TURNS

_Timer = Callable[[Callable[[], None]], list[float]]


def _fresh_loop(name: str, names: dict[str, Any]) -> Callable[[], None]:
    turns, item, loop = range(_TURNS), names["Item"](), names[name]
    return lambda: loop(turns, item, {1: 1})


def _loops() -> dict[str, Callable[[], None]]:
    """Each compilation is specialised, or instrumented, by itself."""
    names: dict[str, Any] = {}
    exec(compile(_LOOPS, "calibration", "exec"), names)
    return {name: _fresh_loop(name, names) for name in (*_KINDS, "bytecode", "nothing")}


def _time(loop: Callable[[], None], clock: Callable[[], int]) -> int:
    began = clock()
    loop()
    return clock() - began


def typical_round(time_round: Callable[[], list[float]]) -> list[float]:
    """The middle one of several rounds that agree, or of those that came nearest.

    Interruptions come in bursts that can spoil most rounds of a loop, and the error would stay for the whole run.
    """
    attempts = []
    for _ in range(_ATTEMPTS):
        rounds = sorted((time_round() for _ in range(_ROUNDS)), key=sum)
        agreement = sum(rounds[1]) / (sum(rounds[-2]) or 1)
        attempts.append((agreement, rounds[_ROUNDS // 2]))
        if agreement >= _AGREEMENT:
            break
    return max(attempts)[1]


class _Traced(NamedTuple):
    outside: float  # the loop's own time
    inside: float  # its callees'


class Calibration:
    """For a tracer that has started, and builds its tree.

    One moment's speed can be half or twice the next one's, so times are kept in units of the tracer's pace.
    """

    def __init__(self, tracer: Any, attach: Callable[[], None]) -> None:
        self._tracer = tracer
        self._untraced = {name: times[0] for name, times in self._time_loops(self._time_untraced).items()}
        attach()
        self._traced = {name: _Traced(*times) for name, times in self._time_loops(self._time_traced).items()}

    def apply(self) -> None:
        """Have the tracer take these costs off its times."""
        slowdown = 1.0
        if sys.version_info < (3, 12):
            slowdown = max(self._traced["bytecode"].outside / self._untraced["bytecode"], 1)
        costs = []
        for kind in _KINDS:
            outside, inside = self._traced[kind]
            share = max(1 - slowdown * self._untraced[kind] / (outside + inside or 1), 0) / _CALLS
            costs.append((outside * share, inside * share))
        self._tracer.set_costs(tuple(costs), 1 - 1 / slowdown, _BYTECODE_REACH_NANOSECONDS)

    def _time_loops(self, timer: _Timer) -> dict[str, list[float]]:
        """Without what the timing itself takes."""
        times = {name: self._typical(timer, loop) for name, loop in _loops().items()}
        return {name: [max(outside - times["nothing"][0], 0), *inside] for name, (outside, *inside) in times.items()}

    def _typical(self, timer: _Timer, loop: Callable[[], None]) -> list[float]:
        def time_round() -> list[float]:
            before, times, after = self._tracer.pace_now(), timer(loop), self._tracer.pace_now()
            return [2 * time / (before + after) for time in times]

        timer(loop)  # its first run specialises it
        return typical_round(time_round)

    def _time_untraced(self, loop: Callable[[], None]) -> list[float]:
        return [_time(loop, self._tracer.read_ticks)]

    def _time_traced(self, loop: Callable[[], None]) -> list[float]:
        token = labels.enter(labels.BASE)
        loop()
        labels.leave(token)
        costs = self._tracer.checkpoint([])["costs"]
        # Waits stay in. In a virtual machine the cpu clock can stand still, and a whole loop would count as one.
        outside, *inside = (wall / self._tracer.tick_length() for _, _, _, wall, *_ in costs)
        return [outside, sum(inside)]
