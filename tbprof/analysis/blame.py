"""Says which functions some time is owed to, in two forms: `causes` for findings, and `chains` for the tables.

A cause is the innermost function on a stack that gathers enough time to matter. So a wrapper gets nothing, a heavy
helper gets its own time, and a function whose time is spread over many small helpers gets theirs. A chain is the
costliest way down through the calls, with the wrappers left out.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple, cast

from tbprof.analysis.call_tree import TOP, CallTree
from tbprof.analysis.idle import idle_share
from tbprof.analysis.paths import Paths, Piece, Trail, Trails, is_inline
from tbprof.model import Function, Label

_WRAPPER = re.compile(r"<locals>\.\w*(wrap|inner|decorat)\w*$", re.IGNORECASE)
_MOST = 0.5
_SMALLEST_STEP = 0.2  # of the whole: a chain ends before a call that has less
_PLATEAU = 0.85  # a call that keeps this much of a plateau's time belongs to that plateau
_DIVIDES = 0.92  # the work divides at a function whose costliest callee has less of its time than this
_LONGEST_CHAIN = 5
_SMALLEST_OWN = 0.03  # of the whole
_MOST_OWN_TIMES = 4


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


class Share(NamedTuple):
    function: Function
    time: int


class Chains(NamedTuple):
    whole: int  # the busy time of the labels in question
    chain: list[Share]  # by total time; each is reached from the one before, through any number of wrappers
    branch: list[Share]  # the same for the costliest work off that chain
    costliest: list[Share]  # by own time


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


class _MergedStacks:
    """Some stacks, merged across threads and processes, each from where its activity began."""

    def __init__(self, paths: Paths, wanted: Iterable[int], measure: str) -> None:
        tree, times = CallTree(), []
        places: dict[int, int] = {}
        for path in sorted(wanted):
            node = paths.nodes[path]
            places[path] = tree.child(places.get(node.parent, TOP), node.function)
            idle = idle_share(paths.profile, node.label, node.function) if measure == "wall" else 0
            times.append(round(node.own[measure] * (1 - idle)))
        tree.measure(measure, list(places.values()), times)
        self.functions = cast(list[Function], tree.frames)
        self.own, self.totals = tree.own[measure], tree.totals(measure)
        self.busy = sum(times)
        self.callees: dict[int, list[int]] = defaultdict(list)
        for place, parent in enumerate(tree.parents):
            if self.totals[place] >= _SMALLEST_STEP * self.busy:
                self.callees[parent].append(place)

    def heaviest_chain(self, starts: Sequence[int]) -> list[int]:
        chain: list[int] = []
        while starts:
            chain.append(max(starts, key=self.totals.__getitem__))
            starts = self.callees.get(chain[-1], ())
        return chain

    def shares(self, chain: Sequence[int]) -> list[Share]:
        """A function that comes again, as in a recursion, stands once."""
        first: dict[Function, Share] = {}
        for place in chain:
            first.setdefault(self.functions[place], Share(self.functions[place], self.totals[place]))
        return list(first.values())


def _telling_steps(chain: list[Share], is_telling: Callable[[Function], bool], *, is_branch: bool) -> list[Share]:
    """Wrappers pass nearly all their time on, which makes plateaus in a chain.

    A plateau's first function is where that part of the work begins, and its last is where the work divides. The
    plateau at the top begins with the server's own layers, which say nothing.
    """
    plateaus: list[list[Share]] = []
    for step in chain:
        if not plateaus or step.time < _PLATEAU * plateaus[-1][0].time:
            plateaus.append([])
        plateaus[-1].append(step)
    telling = [steps for plateau in plateaus if (steps := [step for step in plateau if is_telling(step.function)])]
    if telling and not is_branch:
        layers = telling[0]
        dividing = [step for step, inner in pairwise(layers) if inner.time < _DIVIDES * step.time]
        telling[0] = dividing[-1:] + layers[-1:]
    ends = dict.fromkeys(step for steps in telling for step in (steps[0], steps[-1]))
    # The end is the cause, so a long chain loses its middle.
    steps = list(ends)
    return steps if len(steps) <= _LONGEST_CHAIN else [steps[0], *steps[1 - _LONGEST_CHAIN :]]


def chains(paths: Paths, wanted: Callable[[Label], bool], measure: str | None = None) -> Chains:
    """Where the busy time of the `wanted` labels went. Give a `measure` only if the paths have it."""
    profile = paths.profile
    tree = _MergedStacks(paths, paths.under(wanted), measure or paths.measure)
    if not tree.busy:
        return Chains(0, [], [], [])

    def is_telling(function: Function) -> bool:
        return not (function.name.endswith(">") or is_wrapper(function) or profile.in_standard_library(function))

    main = tree.heaviest_chain(tree.callees.get(TOP, ()))
    side = tree.heaviest_chain(sorted({p for step in (TOP, *main) for p in tree.callees.get(step, ())} - set(main)))
    own: Counter[Function] = Counter()
    for function, time in zip(tree.functions, tree.own, strict=True):
        own[function] += time
    return Chains(
        tree.busy,
        _telling_steps(tree.shares(main), is_telling, is_branch=False),
        _telling_steps(tree.shares(side), is_telling, is_branch=True),
        [Share(*item) for item in own.most_common(_MOST_OWN_TIMES) if item[1] >= _SMALLEST_OWN * tree.busy],
    )
