"""Measures what tracing adds to each kind of call, by running small loops with the hooks off and on."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from tbprof.agent import labels

_TURNS = 120
_CALLS = 2 * _TURNS
_ROUNDS = 7
_ATTEMPTS = 12
_AGREEMENT = 0.8  # of the second fastest round with the second slowest
# Calls cost this much more in a real run, where kinds are mixed, caches miss and interruptions count.
_MARGIN = 1.06
# No call counts as less than this share of an untraced empty one, whose time includes that of the loop around it.
_FLOOR = 0.9
# Longer gaps between events, and longer lines, tend to be spent in compiled code, which tracing does not slow.
_GAP_REACH_NANOSECONDS = 2000
_LINE_REACH_NANOSECONDS = 100

# Compiled apart, as the tracer passes over the functions of tbprof's own files. A turn has two calls or two lines.
# Each makes the cheapest calls of its kind, as no call of that kind will count for much less.
# In `far` they come after a long branch, where an offset is too large to be one of Python's ready-made integers.
_LOOPS = """
class Item:
    def __init__(self, size): self.size = size
    def method(self, number): return number
    @property
    def value(self): return self.size
def function(number): return number
def second(number): return number
def third(number): return number
def numbers(turns):
    for number in turns: yield number; yield number

def python(turns, item, table, text):
    for number in turns: function(number); item.method(number)
def search(turns, item, table, text):
    for number in turns[::2]: function(number); item.method(number); second(number); third(number)
def resumption(turns, item, table, text):
    for number in numbers(turns): pass
def builtin(turns, item, table, text):
    for number in turns: len(table); isinstance(number, int)
def method(turns, item, table, text):
    for number in turns: table.get(1); text.isascii()
def implicit(turns, item, table, text):
    for number in turns: item.value; item.value
def unlisted(turns, item, table, text):
    for number in turns: type(number); type(text)
def constructor(turns, item, table, text):
    for number in turns: Item(number); Item(number)
def far(turns, item, table, text):
    if turns is None: turns[BRANCH]
    for number in turns: len(table); isinstance(number, int)
def line(turns, item, table, text):
    for number in turns:
        total = number
def bytecode(turns, item, table, text):
    for number in turns:
        pair = (number, item.size + 0.5); table[0] = text in table or [pair[1] * 2 > item.size, f"{text}!"]
def nothing(turns, item, table, text):
    pass
""".replace("BRANCH", ", ".join(["item.a.a.a.a.a.a.a.a"] * 8))
# In the order of cost.h.
KINDS = ("python", "resumption", "builtin", "method", "search", "implicit", "unlisted", "constructor", "far", "line")

_Timer = Callable[[Callable[[], None]], list[float]]


def _fresh_loop(name: str, names: dict[str, Any]) -> Callable[[], None]:
    turns, item, loop = range(_TURNS), names["Item"](3), names[name]
    return lambda: loop(turns, item, {1: 1}, "text")


def _loops() -> dict[str, Callable[[], None]]:
    """Each compilation is specialised, or instrumented, by itself."""
    names: dict[str, Any] = {}
    exec(compile(_LOOPS, "calibration", "exec"), names)
    return {name: _fresh_loop(name, names) for name in (*KINDS, "bytecode", "nothing")}


def _time(loop: Callable[[], None], clock: Callable[[], int]) -> int:
    began = clock()
    loop()
    return clock() - began


def typical_round(time_round: Callable[[], list[float]]) -> tuple[list[float], bool]:
    """The middle one of several rounds that agree, or of those that came nearest. Then whether they did agree.

    Interruptions come in bursts that can spoil most rounds of a loop, and the error would stay for the whole run.
    """
    attempts = []
    for _ in range(_ATTEMPTS):
        rounds = sorted((time_round() for _ in range(_ROUNDS)), key=sum)
        agreement = sum(rounds[1]) / (sum(rounds[-2]) or 1)
        attempts.append((agreement, rounds[_ROUNDS // 2]))
        if agreement >= _AGREEMENT:
            break
    agreement, typical = max(attempts)
    return typical, agreement >= _AGREEMENT


class _EmptyCall(NamedTuple):
    traced: float
    untraced: float
    share_inside: float  # the callee's share of the time. The rest is the caller's

    def with_leeway(self) -> _EmptyCall:
        cost, least = (self.traced - self.untraced) * _MARGIN, self.untraced * _FLOOR
        return self._replace(traced=least + cost, untraced=least)

    def less(self, part: _EmptyCall) -> _EmptyCall:
        traced = max(self.traced - part.traced, 0)
        inside = max(self.traced * self.share_inside - part.traced * part.share_inside, 0)
        return _EmptyCall(traced, max(self.untraced - part.untraced, 0), min(inside / (traced or 1), 1))


class Calibration:
    """For a tracer that has started, and builds its tree.

    One moment's speed can be half or twice the next one's, so times are kept in units of the tracer's pace.
    """

    def __init__(self, tracer: Any, attach: Callable[[], None]) -> None:
        self._tracer = tracer
        tracer.forget_costs()
        self.settled = True  # every loop's timings came to agree
        untraced = self._time_loops(self._time_untraced)
        attach()
        self._calls = {
            name: _EmptyCall((outside + inside) / _CALLS, untraced[name][0] / _CALLS, inside / (outside + inside or 1))
            for name, (outside, inside) in self._time_loops(self._time_traced).items()
        }

    def apply(self) -> None:
        """Have the tracer take these costs off its times."""
        calls = dict(self._calls)
        # Calling a class is an unlisted call, around that of its __init__.
        calls["constructor"] = calls["constructor"].less(calls["unlisted"])
        # A builtin's call is two events.
        calls["far"] = _EmptyCall(calls["far"].less(calls["builtin"]).traced / 2, 0, 0)
        # In real code the processor does about half of a search while it is busy with other things.
        calls["search"] = _EmptyCall(calls["search"].less(calls["python"]).traced / 2, 0, 0)
        bytecode = calls["bytecode"].less(calls["line"])
        share = max(1 - bytecode.untraced / (bytecode.traced or 1), 0)
        kinds = tuple(calls[kind].with_leeway() for kind in KINDS)
        self._tracer.set_costs(kinds, share, _GAP_REACH_NANOSECONDS, _LINE_REACH_NANOSECONDS)

    def _time_loops(self, timer: _Timer) -> dict[str, list[float]]:
        """Without what the timing itself takes."""
        times = {}
        for name, loop in _loops().items():
            times[name], agreed = self._typical(timer, loop)
            self.settled &= agreed or name == "nothing"  # which is too short for the clock
        timing = times.pop("nothing")[0]
        return {name: [max(outside - timing, 0), *inside] for name, (outside, *inside) in times.items()}

    def _typical(self, timer: _Timer, loop: Callable[[], None]) -> tuple[list[float], bool]:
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
