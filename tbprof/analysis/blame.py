"""Says which functions some time is owed to, in two forms: `causes` for findings, and `chains` for the tables.

A cause is the innermost function on a stack that gathers enough time to matter. So a wrapper gets nothing, a heavy
helper gets its own time, and a function whose time is spread over many small helpers gets theirs. A chain is the
costliest way down through the calls, with the wrappers left out.
"""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import compress, count, filterfalse, pairwise, repeat, takewhile
from operator import attrgetter
from typing import NamedTuple, cast

from tbprof.analysis.call_tree import TOP, CallTree
from tbprof.analysis.idle import idle_share
from tbprof.analysis.paths import Paths, Piece, Trail, Trails, is_inline, is_template_engine
from tbprof.analysis.thresholds import MOST
from tbprof.model import TEMPLATE_LINE, Function, Label
from tbprof.model.columns import zeros

_WRAPPER = re.compile(r"<locals>\.\w*(wrap|inner|decorat)\w*$", re.IGNORECASE)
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
    step: Function | None  # the same, or the wrapper around it: what the function itself called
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


class _Group(NamedTuple):
    """The pieces that have one trail."""

    trail: Trail
    time: int
    pieces: list[Piece]


@cache
def is_wrapper(function: Function) -> bool:
    """Whether it is named like the inner function of a decorator, which says nothing of the way to a cause."""
    return _WRAPPER.search(function.name) is not None


def _grouped(trails: Trails, pieces: Iterable[Piece]) -> list[_Group]:
    by_trail: dict[Trail, list[Piece]] = {}
    by_id: dict[int, list[Piece]] = {}  # hashing a trail for each of a million pieces would take seconds
    for piece in pieces:
        trail = trails[piece.path]
        (by_id.get(id(trail)) or by_id.setdefault(id(trail), by_trail.setdefault(trail, []))).append(piece)
    return [_Group(trail, _time(group), group) for trail, group in by_trail.items()]


def _time(parts: Iterable[Piece | _Group]) -> int:
    return sum(map(attrgetter("time"), parts))


def _gather(groups: Sequence[_Group], least: float) -> dict[Function, list[_Group]]:
    """The groups that each function is to blame for. Every function gets at least `least`."""
    reach: dict[Function, int] = defaultdict(int)
    for trail, time, _ in groups:
        for function in trail:
            reach[function] += time
    held: dict[Function, list[_Group]] = {function: [] for function, time in reach.items() if time >= least}

    def give(given: Iterable[_Group]) -> None:
        for group in given:
            if heir := next(filter(held.__contains__, reversed(group.trail)), None):
                held[heir].append(group)

    def depth(function: Function) -> int:
        return next(trail.index(function) for trail, _, _ in reversed(groups) if function in trail)

    give(groups)
    # The narrowest gives up first, so that its callers are judged with what they inherit.
    for function in sorted(held, key=lambda function: (reach[function], -depth(function), function)):
        if _time(held[function]) < least:
            give(held.pop(function))
    return held


def _narrowed(function: Function, held: list[_Group]) -> tuple[Function, list[_Group]]:
    """A function that owes most of its time to one helper, which fell just short of enough, gives way to it."""
    enough = MOST * _time(held)
    while True:
        below: dict[Function, list[_Group]] = defaultdict(list)
        for group in held:
            if group.trail[-1] != function:
                below[group.trail[group.trail.index(function) + 1]].append(group)
        heir = next((item for item in below.items() if _time(item[1]) >= enough), None)
        if heir is None:
            return function, held
        function, held = heir


def _steps_below(paths: Paths, function: Function, pieces: Iterable[Piece]) -> Iterator[int | None]:
    """For each piece, the node that `function` called on the way to it. None if the piece is its own."""
    callers, key_of = paths.callers, paths.nodes.key_of
    its_keys = set(paths.keys_by_function[function])
    known: dict[int, int] = {}
    for piece in pieces:
        above, climbed = piece.path, []
        while above >= 0 and above not in known and key_of[above] not in its_keys:
            climbed.append(above)
            above = callers[above]
        step = known.get(above, climbed[-1] if climbed else None)
        if step is not None:
            known.update(zip(climbed, repeat(step)))
        yield step


def _called_by(paths: Paths, step: int, path: int) -> list[Function]:
    """From the callee of `step` down to `path`."""
    return [paths.nodes.function(node) for node in takewhile(step.__ne__, paths.upwards(path))][::-1]


def _past_wrappers(paths: Paths, step: int, path: int) -> Function:
    """What was really called at `step`, on the way to `path`: a library's inner functions mean nothing to its user."""
    first = paths.nodes.function(step)
    wrappers = paths.profile.wrappers
    if is_template_engine(first):
        inside = (f for f in _called_by(paths, step, path) if not is_template_engine(f) and not is_inline(f))
        return next((f for f in inside if not paths.profile.in_standard_library(f) and "<locals>" not in f.name), first)
    if paths.is_user_code(first) and first in wrappers:
        return next((f for f in _called_by(paths, step, path) if f not in wrappers), first)
    if "<locals>" not in first.name or (paths.is_user_code(first) and not is_wrapper(first)):
        return first
    below = _called_by(paths, step, path)
    named = (f for f in below if "<locals>" not in f.name and not paths.profile.in_standard_library(f))
    return next(named, first)


def _lines(paths: Paths, function: Function, pieces: Sequence[Piece]) -> Iterator[tuple[int, int | None]]:
    """For each piece, its line in `function` or 0, and the node that the line called, unless that is a part of it."""
    nodes = paths.nodes

    @cache
    def call_at(step: int) -> tuple[int, int | None]:
        callee, caller = nodes.function(step), paths.caller(step)
        inline = is_inline(callee) and callee.path == function.path
        # A coroutine's callee is resumed from the line of the await.
        site = nodes.details(step).site if caller == nodes.parents[step] else 0
        return site or (callee.line if inline else nodes.details(caller).line), None if inline else step

    for piece, step in zip(pieces, _steps_below(paths, function, pieces), strict=True):
        if step is not None:
            yield call_at(step)
        else:
            known = piece.waits_on is not None or paths.profile.sample_interval
            yield nodes.details(piece.path).line if known else 0, None


def _place(paths: Paths, function: Function, pieces: Sequence[Piece]) -> tuple[int, Function | None, Function | None]:
    """A Cause's line, callee and step."""
    lines: Counter[int] = Counter()
    callees: Counter[Function] = Counter()
    steps: Counter[Function] = Counter()
    for piece, (line, step) in zip(pieces, _lines(paths, function, pieces), strict=True):
        lines[line] += piece.time
        if step is not None:
            callees[_past_wrappers(paths, step, piece.path)] += piece.time
            steps[paths.nodes.function(step)] += piece.time
    enough = MOST * _time(pieces)
    line = next((line for line, time in lines.most_common(1) if line >= function.line and time >= enough / 2), 0)
    callee, called = (next((f for f, t in times.most_common(1) if t >= enough), None) for times in (callees, steps))
    return paths.profile.line_in_source(function, line), callee, called


def line_in(paths: Paths, function: Function, pieces: Sequence[Piece]) -> int:
    """The line of a function that is on the stack of each of these pieces."""
    return _place(paths, function, pieces)[0]


def _cause(paths: Paths, function: Function, groups: Sequence[_Group]) -> Cause:
    ways: Counter[Trail] = Counter()
    for trail, time, _ in groups:
        ways[tuple(filterfalse(is_wrapper, trail[: trail.index(function)]))] += time
    pieces = [piece for group in groups for piece in group.pieces]
    costliest = max(pieces, key=attrgetter("time")).path
    # In a recursion, the outermost call has all the time.
    stack = paths.stack([path for path in paths.upwards(costliest) if paths.nodes.function(path) == function][-1])
    ranked = [Way(*way) for way in ways.most_common()]
    return Cause(function, ways.total(), pieces, *_place(paths, function, pieces), ranked, stack)


def cause_in(paths: Paths, function: Function, pieces: Sequence[Piece]) -> Cause:
    """For a function that is known to be to blame, and is on the stack of each of these pieces."""
    trails = paths.user_trails if paths.is_user_code(function) else paths.library_trails
    groups = _grouped(trails, pieces)
    return _cause(paths, function, [g if function in g.trail else g._replace(trail=(function,)) for g in groups])


def by_line(paths: Paths, cause: Cause, least: float) -> list[Cause]:
    """A cause for each of the function's lines that has `least`, and one for the others if they have as much."""
    if cause.time < 2 * least or cause.function.name == TEMPLATE_LINE or not paths.is_user_code(cause.function):
        return [cause]
    lines: dict[int, list[Piece]] = defaultdict(list)
    for piece, (line, _) in zip(cause.pieces, _lines(paths, cause.function, cause.pieces), strict=True):
        lines[paths.profile.line_in_source(cause.function, line)].append(piece)
    large = [its for its in lines.values() if _time(its) >= least]
    others = [piece for its in lines.values() if _time(its) < least for piece in its]
    parts = [*large, others] if _time(others) >= least else large
    return [cause_in(paths, cause.function, its) for its in parts] if len(parts) > 1 else [cause]


def _causes_among(paths: Paths, groups: Sequence[_Group], least: float) -> list[Cause]:
    narrowed: dict[Function, list[_Group]] = defaultdict(list)
    for function, held in _gather(groups, least).items():
        callee, below = _narrowed(function, held)
        narrowed[callee] += below
    return [_cause(paths, function, held) for function, held in narrowed.items()]


def causes(paths: Paths, pieces: Sequence[Piece], least: float, *, libraries: bool = True) -> list[Cause]:
    """The functions that account for `least` or more, the costliest first.

    They are the user's. Time with none of those on its stack goes to `libraries`: to a template, then to a function,
    and last to the standard library.
    """
    found: list[Cause] = []
    others = (paths.template_trails, paths.library_trails, paths.whole_trails) if libraries else ()
    for trails in (paths.user_trails, *others):
        if _time(pieces) >= least:
            groups = _grouped(trails, pieces)
            found += _causes_among(paths, groups, max(least, 1))
            pieces = next((group.pieces for group in groups if not group.trail), [])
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

    def __init__(self, paths: Paths, wanted: Callable[[Label], bool], measure: str) -> None:
        nodes, tree, chosen = paths.nodes, CallTree(), array("i", sorted(paths.under(wanted)))
        keys = {key: nodes.keys[key] for key in dict.fromkeys(map(nodes.key_of.__getitem__, chosen))}
        frames = {key: tree.number(function) for key, (_, function) in keys.items()}
        idle = {key: idle_share(paths.profile, *pair) for key, pair in keys.items()} if measure == "wall" else {}
        places: dict[int, int] = {}
        times, own = zeros(0), nodes.column(measure)
        for path in chosen:
            key = nodes.key_of[path]
            places[path] = tree.numbered_child(places.get(nodes.parents[path], TOP), frames[key])
            times.append(round(own[path] * (1 - idle[key])) if idle.get(key) else own[path])
        tree.measure(measure, list(places.values()), times)
        self.functions = cast(list[Function], tree.frames)
        self.own, self.totals = tree.own_by_frame(measure), tree.totals(measure)
        self.busy = sum(times)
        self.callees: dict[int, list[int]] = defaultdict(list)
        for place in compress(count(), map(float(_SMALLEST_STEP * self.busy).__le__, self.totals)):
            self.callees[tree.parents[place]].append(place)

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
    tree = _MergedStacks(paths, wanted, measure or paths.measure)
    if not tree.busy:
        return Chains(0, [], [], [])

    def is_telling(function: Function) -> bool:
        return not (function.name.endswith(">") or is_wrapper(function) or profile.in_standard_library(function))

    main = tree.heaviest_chain(tree.callees.get(TOP, ()))
    side = tree.heaviest_chain(sorted({p for step in (TOP, *main) for p in tree.callees.get(step, ())} - set(main)))
    own = cast(Counter[Function], tree.own)
    return Chains(
        tree.busy,
        _telling_steps(tree.shares(main), is_telling, is_branch=False),
        _telling_steps(tree.shares(side), is_telling, is_branch=True),
        [Share(*item) for item in own.most_common(_MOST_OWN_TIMES) if item[1] >= _SMALLEST_OWN * tree.busy],
    )
