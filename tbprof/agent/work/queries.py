"""Adds up the database statements of each unit by route, and writes the sums to the recording."""

from __future__ import annotations

from collections import deque
from typing import Any

from tbprof.agent import journal
from tbprof.agent.work import unit

Asker = tuple[str, str, int]  # a path, a function's name and a line
Key = tuple[str, Asker]  # with the statement's shape
Tallies = dict[Key, Any]

NOBODY: Asker = ("~", "", 0)
_OTHERS: Key = ("(other statements)", NOBODY)
# A program that builds the names of its tables can have any number of shapes.
_MOST_IN_A_UNIT = 1000
_MOST_IN_ALL = 5000

enabled = False
_outside_units: Tallies = {}
_ended: deque[tuple[str, Tallies]] = deque()
_sums: dict[tuple[str, Key], list[int]] = {}
_known: set[Key] = set()


def enable() -> None:
    """For an engine that traces calls, on whose clock statements are timed."""
    global enabled
    enabled = True


def _at_end(ended: unit.Unit, tallies: Tallies) -> None:
    _ended.append((ended.route.route, tallies))


def tally(key: Key, make: type) -> Any:
    """The running unit's count of this statement."""
    owner = unit.current()
    tallies: Tallies = _outside_units if owner is None else owner.state(_at_end, dict)
    found = tallies.get(key)
    if found is None:
        found = tallies.setdefault(key if len(tallies) < _MOST_IN_A_UNIT else _OTHERS, make())
    return found


def _add(route: str, tallies: Tallies) -> None:
    for key, counted in tallies.copy().items():
        times, time, slowest, batches = counted.take()
        if not (times or time):
            continue
        if len(_known) < _MOST_IN_ALL:
            _known.add(key)
        sums = _sums.setdefault((route, key if key in _known else _OTHERS), [0] * 6)
        if route:
            sums[0] += 1
            sums[2] = max(sums[2], times)
        sums[1] += times
        sums[3] += time
        sums[4] = max(sums[4], slowest)
        sums[5] += batches


def drain() -> None:
    for _ in range(len(_ended)):
        _add(*_ended.popleft())


def write() -> None:
    """At the end of each step."""
    drain()
    _add("", _outside_units)
    if _sums:
        rows = [(route, shape, *asker, *sums) for (route, (shape, asker)), sums in _sums.items()]
        journal.add("queries", rows=rows, masked=True)
        _sums.clear()


def forget() -> None:
    """A forked child must not count its parent's statements again."""
    for held in (_outside_units, _ended, _sums):
        held.clear()
