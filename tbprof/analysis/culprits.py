"""Whose cost changed between two profiles: the user's nearest function, and not the builtin that it ended in."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from tbprof.analysis import blame
from tbprof.analysis.paths import Paths, Piece, Trail
from tbprof.model import IMPORTS, REQUESTS, Function, Label

Part = TypeVar("Part")

_MOST_CULPRITS = 5
# Two runs of one program differ by less than a fifth in a function that matters.
NOISE = 0.2
_SHARE_OF_THE_WHOLE, _SHARE_OF_THE_LARGEST = 0.02, 0.1
_MOST = 0.5


class Culprit(NamedTuple):
    function: Function  # as the new profile has it, if it does
    line: int
    old: float  # its own cost, and that of the library code that it calls
    new: float
    in_units: bool
    label: Label  # where most of the change is
    callee: Function | None  # where most of the change is, if not in its own lines
    callers: Trail  # the way to most of the change


class Weighed:
    """One profile's costs, each given to one function."""

    def __init__(
        self, paths: Paths, weight: Callable[[Label, Function], float], renamed: Mapping[Function, Function]
    ) -> None:
        self.paths, self._renamed = paths, renamed
        self.pieces: dict[tuple[bool, Function], list[Piece]] = defaultdict(list)
        self._weights: dict[int, float] = {}
        for piece in paths.pieces_of(range(len(paths.nodes))):
            node = paths.nodes[piece.path]
            serves, activity = bool(paths.profile.units), node.label.activity
            # A server's imports and its libraries' own work vary from run to run, and no user waits for them.
            if serves and activity != REQUESTS and (activity == IMPORTS or not paths.user_trails[piece.path]):
                continue
            if (share := weight(node.label, node.function)) and (trail := self._trail(piece.path)):
                self._weights[piece.path] = share
                self.pieces[activity == REQUESTS, self._now(trail[-1])].append(piece)

    def _now(self, function: Function) -> Function:
        return self._renamed.get(function, function)

    def _trail(self, path: int) -> Trail:
        paths = self.paths
        return paths.user_trails[path] or paths.library_trails[path] or paths.whole_trails[path]

    def cost(self, pieces: Sequence[Piece]) -> float:
        return sum(piece.time * self._weights[piece.path] for piece in pieces)

    def callers(self, piece: Piece) -> Trail:
        return tuple(self._now(caller) for caller in self._trail(piece.path)[:-1] if not blame.is_wrapper(caller))

    def label(self, piece: Piece) -> Label:
        return self.paths.nodes[piece.path].label._replace(process=0, thread="")

    def callee(self, piece: Piece) -> Function | None:
        owner, below = self._trail(piece.path)[-1], None
        for path in self.paths.upwards(piece.path):
            if (function := self.paths.nodes[path].function) == owner:
                break
            below = function
        return below and self._now(below)


def _culprit(old: Weighed, new: Weighed, key: tuple[bool, Function]) -> Culprit:
    before, after = (side.cost(side.pieces[key]) for side in (old, new))
    sign = 1 if after > before else -1

    def main(part_of: Callable[[Weighed, Piece], Part]) -> tuple[Part, float]:
        changes: dict[Part, float] = defaultdict(float)
        for side, direction in ((old, -sign), (new, sign)):
            for piece in side.pieces[key]:
                changes[part_of(side, piece)] += direction * side.cost([piece])
        return max(changes.items(), key=lambda change: change[1])

    in_units, function = key
    callee, change = main(Weighed.callee)
    there = [piece for piece in new.pieces[key] if new.callee(piece) == callee]
    cause = blame.main_cause(new.paths, there) if change >= _MOST * abs(after - before) and there else None
    line = cause.line if cause and cause.function == function else function.line
    if cause and cause.function == function and callee:
        callee = cause.callee
    elif change < _MOST * abs(after - before):
        callee = None
    return Culprit(function, line, before, after, in_units, main(Weighed.label)[0], callee, main(Weighed.callers)[0])


def culprits(old: Weighed, new: Weighed, least: float) -> Iterator[Culprit]:
    """The largest changes first, and those that somebody waited for before the rest."""
    costs = {key: (old.cost(old.pieces[key]), new.cost(new.pieces[key])) for key in old.pieces.keys() | new.pieces}
    wholes: Counter[bool] = Counter()
    for (in_units, _), pair in costs.items():
        wholes[in_units] += round(max(pair))
    changes = {
        key: change
        for key, (before, after) in costs.items()
        if (change := abs(after - before))
        >= max(least, NOISE * max(before, after), _SHARE_OF_THE_WHOLE * max(wholes[key[0]], wholes[True]))
    }
    largest = max((change for key, change in changes.items() if key[0]), default=max(changes.values(), default=0))
    ranked = sorted(changes, key=lambda key: (not key[0], -changes[key], key[1]))
    for key in [key for key in ranked if changes[key] >= _SHARE_OF_THE_LARGEST * largest][:_MOST_CULPRITS]:
        yield _culprit(old, new, key)
