"""Finds the part of its own cost that the line timer cannot measure, by running small loops with and without it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

from tbprof.agent import native, quiet
from tbprof.agent.engines.lines import hooks
from tbprof.agent.engines.lines.timer import LineTimer

_LISTING = 2**31  # beyond the numbers of the program's listings
_TURNS, _ROUNDS = 200, 9
_LINES_IN_A_TURN = 3


def _lines(turns: range, step: int = 1) -> None:
    for number in turns:
        number = number + step
        number = number - step


def _callee(number: int) -> int:
    return number


def _calls(callee: Callable[[int], int], turns: range) -> None:
    for number in turns:
        number = callee(number)


def _caller(work: Callable[[range], None], turns: range) -> None:
    work(turns)


def _untimed_duration(work: Callable[[range], None]) -> int:
    durations = []
    for _ in range(_ROUNDS):
        began = quiet.now()
        work(range(_TURNS))
        durations.append(quiet.now() - began)
    return min(durations)


def _timed_copy(timer: LineTimer, function: Any, listing: int = _LISTING + 1) -> Any:
    copy = FunctionType(function.__code__.replace(), function.__globals__, argdefs=function.__defaults__)
    timer.time(copy.__code__, listing)
    return copy


def _excess(timer: LineTimer, work: Callable[[range], None], untimed: int) -> float:
    """By how much a turn of `work` still reads too long, in multiples of the timer's usual event."""
    caller, excesses = _timed_copy(timer, _caller, _LISTING), []
    for _ in range(_ROUNDS):
        before = sum(figures.time for figures in timer.read()[_LISTING].values())
        caller(work, range(_TURNS))
        usual = native.extension.usual_line_event()
        after = sum(figures.time for figures in timer.read()[_LISTING].values())
        excesses.append((after - before - untimed) / _TURNS / usual)
    return max(float(sorted(excesses)[_ROUNDS // 2]), 0)


def start_and_calibrate(timer: LineTimer) -> None:
    """Each cost is found with the earlier ones already taken off."""
    plain_lines, plain_calls = _untimed_duration(_lines), _untimed_duration(partial(_calls, _callee))
    timer.hooks.start()
    set_costs = native.extension.set_line_costs
    line = _excess(timer, _timed_copy(timer, _lines), plain_lines) / _LINES_IN_A_TURN
    set_costs(line, 0, 0, 0)
    timed_calls = partial(_timed_copy(timer, _calls), _timed_copy(timer, _callee, _LISTING + 2))
    call = _excess(timer, timed_calls, plain_calls)
    set_costs(line, call, 0, 0)
    if hooks.monitoring is None:  # the trace hook slows the functions that are not timed too
        other_line = _excess(timer, _lines, plain_lines) / _LINES_IN_A_TURN
        set_costs(line, call, other_line, 0)
        set_costs(line, call, other_line, _excess(timer, partial(_calls, _callee), plain_calls))
