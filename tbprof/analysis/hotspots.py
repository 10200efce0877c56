"""Says why a route or an activity was slow: the costliest chain of calls, and the functions that did the work."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, cast

from tbprof.analysis.blame import is_wrapper
from tbprof.analysis.call_tree import TOP, CallTree
from tbprof.analysis.functions import function_costs
from tbprof.analysis.idle import idle_share
from tbprof.analysis.paths import Paths
from tbprof.model import Function, Label, Profile

_SMALLEST_STEP = 0.2
_PLATEAU = 0.85
_DIVIDES = 0.92
_LONGEST_CHAIN = 5
_SMALLEST_OWN = 0.03
_COSTLIEST = 4


class Share(NamedTuple):
    function: Function
    time: int


class Causes(NamedTuple):
    whole: int  # the busy time of the labels in question
    chain: list[Share]  # by total time; each is reached from the one before, through any number of wrappers
    branch: list[Share]  # the same for the costliest work off that chain
    costliest: list[Share]  # by own time


class _Tree:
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


def chains(paths: Paths, wanted: Callable[[Label], bool], measure: str | None = None) -> Causes:
    """Shares are of true stacks, so none rises along a chain. Give a `measure` only if the paths have it."""
    profile = paths.profile
    tree = _Tree(paths, paths.under(wanted), measure or paths.measure)
    if not tree.busy:
        return Causes(0, [], [], [])

    def is_telling(function: Function) -> bool:
        return not (function.name.endswith(">") or is_wrapper(function) or profile.in_standard_library(function))

    main = tree.heaviest_chain(tree.callees.get(TOP, ()))
    side = tree.heaviest_chain(sorted({p for step in (TOP, *main) for p in tree.callees.get(step, ())} - set(main)))
    own: Counter[Function] = Counter()
    for function, time in zip(tree.functions, tree.own, strict=True):
        own[function] += time
    return Causes(
        tree.busy,
        _telling_steps(tree.shares(main), is_telling, is_branch=False),
        _telling_steps(tree.shares(side), is_telling, is_branch=True),
        [Share(*item) for item in own.most_common(_COSTLIEST) if item[1] >= _SMALLEST_OWN * tree.busy],
    )


def causes(profile: Profile, measure: str, wanted: Callable[[Label], bool]) -> Causes:
    return chains(Paths(profile, measure), wanted)


def slowest_imports(profile: Profile, measure: str, activity: str) -> list[Share]:
    """The packages whose import took longest, each with the packages that it imported."""
    packages: dict[str, Share] = {}
    for function, cost in function_costs([call for call in profile.calls if call.label.activity == activity]).items():
        if function.name == "<module>" and not function.file.startswith(("<", "/")):
            package, share = function.file.partition("/")[0], Share(function, cost.total[measure])
            packages[package] = max(packages.get(package, share), share, key=lambda share: share.time)
    return sorted(packages.values(), key=lambda share: -share.time)[:_LONGEST_CHAIN]
