"""A profile's true stacks, read for the diagnosis: whose code each one is in, and whether it worked or waited."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from tbprof.analysis import waits
from tbprof.analysis.stacks import estimate_stacks
from tbprof.model import Amounts, Function, Label, Profile

Trail = tuple[Function, ...]  # some of a stack's functions, the outermost first, each once

# Where a framework picks the view. The user's code above is middleware, which passes the time on and does not cause it.
_DISPATCHERS = {
    "django/core/handlers/base.py": ("BaseHandler._get_response", "BaseHandler._get_response_async"),
    "flask/app.py": ("Flask.wsgi_app",),
    "starlette/routing.py": ("Router.__call__",),
}
_COMPREHENSIONS = ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")
# Even four programs to a core leave each a quarter of it, so code that has less than this is waiting for something.
_STARVED = 0.1


class Piece(NamedTuple):
    """The time that one stack spent in one way."""

    path: int  # index into Paths.nodes
    time: int
    waits_on: str | None = None  # in the words of `waits`; None for work
    unexplained: int = 0  # the part of the time that the machine's other load may account for


def is_inline(function: Function) -> bool:
    """Whether its author takes it for a part of the function around it."""
    return function.name.rpartition(".")[2].partition("#")[0] in _COMPREHENSIONS


class Trails:
    """For each stack, those of its functions that pass a test. Recursion is folded."""

    def __init__(self, paths: Paths, counts: Callable[[Function], bool]) -> None:
        self._nodes, self._counts = paths.nodes, cache(lambda function: counts(function) and not is_inline(function))
        self._known: dict[int, Trail] = {}

    def __getitem__(self, path: int) -> Trail:
        nodes, known = self._nodes, self._known
        missing, activity = [], nodes[path].label.activity
        # The frames that were entered for another activity are the server's way to this work.
        while path >= 0 and nodes[path].label.activity == activity and path not in known:
            missing.append(path)
            path = nodes[path].parent
        trail = known[path] if path >= 0 and nodes[path].label.activity == activity else ()
        for path in reversed(missing):
            function = nodes[path].function
            if function.name in _DISPATCHERS.get(function.file, ()):
                trail = ()
            elif self._counts(function):
                others = tuple(other for other in trail if other != function) if function in trail else trail
                trail = (*others, function)
            known[path] = trail
        return trail


class Paths:
    def __init__(self, profile: Profile, measure: str) -> None:
        self.profile, self.measure = profile, measure
        self.estimated = not profile.paths
        self.nodes = profile.paths or estimate_stacks(profile, measure)
        self._knows_cpu = "cpu" in profile.path_measures
        self.is_user_code = cache(profile.is_user_code)
        self.user_trails = Trails(self, self.is_user_code)
        self.library_trails = Trails(self, lambda function: not profile.in_standard_library(function))
        self.whole_trails = Trails(self, lambda function: not function.path.startswith("<frozen importlib"))

    @cached_property
    def by_label(self) -> dict[Label, list[int]]:
        found = defaultdict(list)
        for path, node in enumerate(self.nodes):
            found[node.label].append(path)
        return dict(found)

    def under(self, wanted: Callable[[Label], bool]) -> list[int]:
        return [path for label, paths in self.by_label.items() if wanted(label) for path in paths]

    def upwards(self, path: int) -> Iterator[int]:
        """The node and its callers, as far as they belong to its activity."""
        nodes, activity = self.nodes, self.nodes[path].label.activity
        while path >= 0 and nodes[path].label.activity == activity:
            yield path
            path = nodes[path].parent

    def stack(self, path: int) -> tuple[Function, ...]:
        """From the thread's root."""
        functions = []
        while path >= 0:
            functions.append(self.nodes[path].function)
            path = self.nodes[path].parent
        return tuple(reversed(functions))

    def _below_user_code(self, path: int) -> Iterator[Function]:
        for above in self.upwards(path):
            if self.is_user_code(function := self.nodes[above].function):
                return
            yield function

    def waits_on(self, path: int) -> str | None:
        """What the stack's time off the cpu was for. None if nothing says that it waited."""
        node = self.nodes[path]
        own, function = node.own, node.function
        if not self._knows_cpu and waits.always_waits_on(function) is None:
            return None
        surely = own["awaiting"] > 0 or own["cpu"] < _STARVED * (own["wall"] - own["gil"])
        if not (surely or function.is_builtin or waits.always_waits_on(function) is not None):
            return None
        return waits.waits_on(self._below_user_code(path), surely=surely)

    def pieces(self, amounts: Iterable[tuple[int, Amounts]]) -> list[Piece]:
        """Waits for the GIL and collections are left out: the function that they fell in did not cause them."""
        found = []
        for path, own in amounts:
            time = own[self.measure]
            if not time:
                continue
            if self.measure != "wall":
                found.append(Piece(path, time - own["gc"] * (self.measure == "cpu")))
                continue
            if not self._knows_cpu:
                found.append(Piece(path, time, self.waits_on(path)))
                continue
            work = max(own["cpu"] - own["gc"], 0)
            off_cpu = max(time - max(own["cpu"], own["gc"]) - own["gil"], 0)
            kind = self.waits_on(path) if off_cpu else None
            if kind is None:
                found.append(Piece(path, work + off_cpu, None, off_cpu))
            else:
                doubtful = kind == waits.UNKNOWN and not own["awaiting"]
                found += [Piece(path, work), Piece(path, off_cpu, kind, off_cpu * doubtful)]
        return [piece for piece in found if piece.time > 0]

    def pieces_of(self, paths: Iterable[int]) -> list[Piece]:
        return self.pieces((path, self.nodes[path].own) for path in paths)
