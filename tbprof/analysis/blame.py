"""Finds the few functions to blame for some time, and for each the line and the way there.

A piece of time goes to the innermost function on its stack that gathers enough of it to matter. So a wrapper gets
nothing, a heavy helper gets its own, and a function whose time is spread over many small helpers gets theirs.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from tbprof.analysis.paths import Paths, Piece, Trail, Trails, is_inline
from tbprof.model import Function

_WRAPPER = re.compile(r"<locals>\.\w*(wrap|inner|decorat)\w*$", re.IGNORECASE)
_MOST = 0.5


class Way(NamedTuple):
    callers: Trail  # without wrappers
    time: int


class Cause(NamedTuple):
    function: Function
    time: int
    pieces: list[Piece]
    line: int  # of the call that most of the time went to; failing that, of the definition
    callee: Function | None  # what that line called, if it took most of the time
    ways: list[Way]  # the costliest first
    stack: tuple[Function, ...]  # the costliest, from the thread's root to the function


def is_wrapper(function: Function) -> bool:
    """Whether it is named like the inner function of a decorator, which says nothing of the way to a cause."""
    return _WRAPPER.search(function.name) is not None


def _gather(times: Counter[Trail], least: float) -> dict[Function, list[Trail]]:
    """The trails that each function is to blame for. Every function gets at least `least`."""
    reach: Counter[Function] = Counter()
    for trail, time in times.items():
        for function in trail:
            reach[function] += time
    held: dict[Function, list[Trail]] = {function: [] for function, time in reach.items() if time >= least}
    sums: Counter[Function] = Counter()

    def give(trail: Trail) -> None:
        if heir := next((function for function in reversed(trail) if function in held), None):
            held[heir].append(trail)
            sums[heir] += times[trail]

    for trail in times:
        give(trail)
    # The narrowest gives up first, so that its callers are judged with what they inherit.
    depth = {function: place for trail in times for place, function in enumerate(trail) if function in held}
    for function in sorted(held, key=lambda function: (reach[function], -depth[function], function)):
        if sums[function] < least:
            for trail in held.pop(function):
                give(trail)
    return held


def _narrowed(function: Function, held: list[Trail], times: Counter[Trail]) -> tuple[Function, list[Trail]]:
    """A function that owes most of its time to one helper, which fell just short of enough, gives way to it."""
    enough = _MOST * sum(times[trail] for trail in held)
    while True:
        below: dict[Function, list[Trail]] = defaultdict(list)
        for trail in held:
            if trail[-1] != function:
                below[trail[trail.index(function) + 1]].append(trail)
        heir = next((item for item in below.items() if sum(times[trail] for trail in item[1]) >= enough), None)
        if heir is None:
            return function, held
        function, held = heir


def _step_below(paths: Paths, path: int, function: Function, known: dict[int, int | None]) -> int | None:
    """The node that `function` called on the way to `path`. None if `path` is its own."""
    below, climbed = None, []
    for above in paths.upwards(path):
        if paths.nodes[above].function == function:
            break
        if above in known:
            below = known[above]
            break
        climbed.append(above)
        below = above
    known.update(dict.fromkeys(climbed, below))
    return below


def _past_wrappers(paths: Paths, step: int, path: int) -> Function:
    """What was really called at `step`, on the way to `path`: a library's inner functions mean nothing to its user."""
    first = paths.nodes[step].function
    if "<locals>" not in first.name or (paths.is_user_code(first) and not is_wrapper(first)):
        return first
    below = [paths.nodes[node].function for node in takewhile(step.__ne__, paths.upwards(path))]
    named = (f for f in reversed(below) if "<locals>" not in f.name and not paths.profile.in_standard_library(f))
    return next(named, first)


def _place(paths: Paths, function: Function, pieces: Sequence[Piece]) -> tuple[int, Function | None]:
    lines: Counter[int] = Counter()
    callees: Counter[Function] = Counter()
    steps: dict[int, int | None] = {}
    for piece in pieces:
        step = _step_below(paths, piece.path, function, steps)
        if step is None:
            known = piece.waits_on is not None or paths.profile.sample_interval
            lines[paths.nodes[piece.path].line if known else 0] += piece.time
            continue
        node, caller = paths.nodes[step], paths.caller(step)
        inline = is_inline(node.function) and node.function.path == function.path
        # A coroutine's callee is resumed from the line of the await.
        site = node.site if caller == node.parent else 0
        lines[site or (node.function.line if inline else paths.nodes[caller].line)] += piece.time
        if not inline:
            callees[_past_wrappers(paths, step, piece.path)] += piece.time
    enough = _MOST * sum(piece.time for piece in pieces)
    line = next((line for line, time in lines.most_common(1) if line >= function.line and time >= enough / 2), 0)
    return line or function.line, next((callee for callee, time in callees.most_common(1) if time >= enough), None)


def _cause(paths: Paths, function: Function, by_trail: dict[Trail, list[Piece]]) -> Cause:
    ways: Counter[Trail] = Counter()
    for trail, group in by_trail.items():
        callers = tuple(caller for caller in trail[: trail.index(function)] if not is_wrapper(caller))
        ways[callers] += sum(piece.time for piece in group)
    pieces = [piece for group in by_trail.values() for piece in group]
    costliest = max(pieces, key=lambda piece: piece.time).path
    stack = paths.stack(next(path for path in paths.upwards(costliest) if paths.nodes[path].function == function))
    line, callee = _place(paths, function, pieces)
    return Cause(function, ways.total(), pieces, line, callee, [Way(*way) for way in ways.most_common()], stack)


def _causes_among(paths: Paths, trails: Trails, pieces: Sequence[Piece], least: float) -> list[Cause]:
    by_trail: dict[Trail, list[Piece]] = defaultdict(list)
    for piece in pieces:
        by_trail[trails[piece.path]].append(piece)
    times = Counter({trail: sum(piece.time for piece in group) for trail, group in by_trail.items()})
    narrowed: dict[Function, list[Trail]] = defaultdict(list)
    for function, held in _gather(times, least).items():
        callee, trails_below = _narrowed(function, held, times)
        narrowed[callee] += trails_below
    return [_cause(paths, function, {trail: by_trail[trail] for trail in held}) for function, held in narrowed.items()]


def causes(paths: Paths, pieces: Sequence[Piece], least: float, *, libraries: bool = True) -> list[Cause]:
    """The functions that account for `least` or more, the costliest first.

    They are the user's. Time with none of those on its stack goes to `libraries`, and last to the standard library.
    """
    found: list[Cause] = []
    for trails in (paths.user_trails, paths.library_trails, paths.whole_trails)[: 3 if libraries else 1]:
        if sum(piece.time for piece in pieces) >= least:
            found += _causes_among(paths, trails, pieces, max(least, 1))
            pieces = [piece for piece in pieces if not trails[piece.path]]
    return sorted(found, key=lambda cause: -cause.time)


def main_cause(paths: Paths, pieces: Sequence[Piece]) -> Cause | None:
    """The one function that best explains these pieces."""
    return next(iter(causes(paths, pieces, sum(piece.time for piece in pieces) / 3)), None)


def main_wait(pieces: Sequence[Piece]) -> str | None:
    """What most of this time waited for. None if most of it is work."""
    kinds: Counter[str | None] = Counter()
    for piece in pieces:
        kinds[piece.waits_on] += piece.time
    if kinds.pop(None, 0) >= kinds.total():
        return None
    return kinds.most_common(1)[0][0]
