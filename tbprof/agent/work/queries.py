"""Adds up the database statements of each unit by route, and writes the sums to the recording."""

from __future__ import annotations

from collections import deque
from typing import Any

from tbprof.agent import journal
from tbprof.agent.work import unit

Asker = tuple[str, str, int]  # a path, a function's name and a line
Key = tuple[str, Asker]  # with the statement's shape
Tallies = dict[Key, Any]
Sums = dict[tuple[str, Key], list[int]]  # by route

NOBODY: Asker = ("~", "", 0)
_OTHERS: Key = ("(other statements)", NOBODY)
# A program that builds the names of its tables can have any number of shapes.
_MOST_IN_A_UNIT = 1000
_MOST_IN_ALL = 5000

enabled = False
_outside_units: Tallies = {}
_ended: deque[tuple[str, Tallies]] = deque()
_sums: Sums = {}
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
    return _tally_in(_outside_units if owner is None else owner.state(_at_end, dict), key, make)


def _tally_in(tallies: Tallies, key: Key, make: type) -> Any:
    found = tallies.get(key)
    if found is None:
        found = tallies.setdefault(key if len(tallies) < _MOST_IN_A_UNIT else _OTHERS, make())
    return found


def _add_to(all_sums: Sums, route: str, key: Key, figures: tuple[int, int, int, int]) -> None:
    times, time, slowest, batches = figures
    sums = all_sums.setdefault((route, key), [0] * 6)
    if route:
        sums[0] += 1
        sums[2] = max(sums[2], times)
    sums[1] += times
    sums[3] += time
    sums[4] = max(sums[4], slowest)
    sums[5] += batches


def _add(route: str, tallies: Tallies) -> None:
    for key, counted in tallies.copy().items():
        if any(figures := counted.take()):
            if len(_known) < _MOST_IN_ALL:
                _known.add(key)
            _add_to(_sums, route, key if key in _known else _OTHERS, figures)


def copy_to(sums: Sums, route: str, owner: unit.Unit) -> None:
    """Add a unit's statements so far to a block's sums."""
    tallies: Tallies = owner.state(_at_end, dict)
    for key, counted in tallies.copy().items():
        counted.add(*(figures := counted.take()))
        _add_to(sums, route, key, figures)


def hand_on(part: unit.Unit, whole: unit.Unit) -> None:
    """Move a block's statements to the unit that it is a part of."""
    tallies: Tallies = part.state(_at_end, dict)
    for key, counted in tallies.copy().items():
        _tally_in(whole.state(_at_end, dict), key, type(counted)).add(*counted.take())


def as_fields(all_sums: Sums) -> dict[str, Any]:
    rows = [(route, shape, *asker, *sums) for (route, (shape, asker)), sums in all_sums.items()]
    return {"rows": rows, "masked": True}


def drain() -> None:
    for _ in range(len(_ended)):
        _add(*_ended.popleft())


def write() -> None:
    """At the end of each step."""
    drain()
    _add("", _outside_units)
    if _sums:
        journal.add("queries", **as_fields(_sums))
        _sums.clear()


def forget() -> None:
    """A forked child must not count its parent's statements again."""
    for held in (_outside_units, _ended, _sums, _known):
        held.clear()
