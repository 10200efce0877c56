"""Tells code that waited from code that a busy machine kept from its core.

A recording shows both as off the cpu. Its `core` names most of the latter on Linux, and none elsewhere.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

from tbprof.analysis import waits
from tbprof.analysis.thresholds import (
    LEAST_STRETCH,
    LONG_STEP,
    NOTICEABLE,
    SMALL,
    STRETCH,
    STRETCH_OF_INPUT_OUTPUT,
    SURE_STRETCH,
)
from tbprof.model import Amounts, Function, Label, StackNode
from tbprof.model.stack_table import StackTable

_TELLING_WORK = 5_000_000
_MAY_ALSO_WAIT = 2  # of the functions that were off the cpu longest


class _Spent(NamedTuple):
    time: int  # without awaits, and waits for the GIL
    cpu: int
    core: int


def is_aftermath(unnamed: int, core_around: int) -> bool:
    """Whether so much time off the cpu, with no known cause, comes with so much waiting for a core.

    A thread that gets its core back often has to hand over the GIL at once, to a thread that has no core either.
    """
    return 2 * unnamed < core_around


@cache
def _only_computes(function: Function) -> bool:
    return not (function.is_builtin or waits.is_known_to_wait(function))


def _usual_ratio(spent: Sequence[_Spent]) -> float:
    """The median by cpu time, on which a few that wait have no hold."""
    rest = sum(part.cpu for part in spent) / 2
    for ratio, cpu in sorted((time / cpu, cpu) for time, cpu, _ in spent if cpu):
        if (rest := rest - cpu) <= 0:
            return max(ratio, 1)
    return 1


class MachineLoad:
    def __init__(self, nodes: Sequence[StackNode]) -> None:
        self._nodes = StackTable.of(nodes)
        self._waiters: dict[Label, set[Function]] = {}

    @cached_property
    def _spent(self) -> dict[Label, dict[Function, _Spent]]:
        found: dict[Label, dict[Function, _Spent]] = defaultdict(dict)
        for (label, function), own in zip(self._nodes.keys, self._nodes.own_by_key(), strict=True):
            if own:
                amount = own.get  # as a missing key costs a Python call
                time = amount("wall", 0) - amount("gil", 0) - amount("awaiting", 0)
                found[label][function] = _Spent(time, amount("cpu", 0), amount("core", 0))
        return found

    @cached_property
    def slowdown(self) -> float:
        """How many times its cpu time the usual work took, for want of a core. It is 1 on a quiet machine."""
        working = [spent for by in self._spent.values() for f, spent in by.items() if _only_computes(f)]
        # Small functions seldom lose the core, so their median can miss a busy machine where their sum does not.
        plausible = [spent for spent in working if spent.time <= LEAST_STRETCH * spent.cpu]
        plausible = sorted(plausible, key=lambda spent: spent.cpu - spent.time)[_MAY_ALSO_WAIT:]
        in_all = sum(part.time for part in plausible) / max(sum(part.cpu for part in plausible), _TELLING_WORK)
        return max(_usual_ratio(working), in_all)

    @property
    def longest_delay(self) -> float:
        """A single wait that is longer than this is not the scheduler's doing."""
        return max(NOTICEABLE, LONG_STEP * min(self.slowdown, STRETCH))

    def stood_still(self, own: Amounts) -> bool:
        """Whether one unit waited on a stack, though its function mostly works. Compiled code can, unseen."""
        unnamed = own["wall"] - sum(own[part] for part in ("cpu", "gil", "queue", "core"))
        return unnamed >= NOTICEABLE and unnamed > max(self.longest_delay, LEAST_STRETCH * self.slowdown * own["cpu"])

    def _find_waiters(self, spent: dict[Function, _Spent]) -> set[Function]:
        # A busy machine takes the core away here and there, where a real wait gathers in one function.
        gathered = min(SMALL * sum(part.time for part in spent.values()), NOTICEABLE)
        core_around = sum(part.core for part in spent.values())

        def waited(function: Function, time: int, cpu: int, core: int) -> bool:
            if waits.is_known_to_wait(function):
                return time - core > max(
                    STRETCH_OF_INPUT_OUTPUT * self.slowdown * cpu, 0 if function.is_builtin else gathered
                )
            # The kernel takes the core from a thread that asks for its cpu time, more readily than from any other.
            if time <= max(gathered, LEAST_STRETCH * cpu) or function.name.startswith("<built-in method time."):
                return False
            if is_aftermath(time - cpu - core, core_around):
                return False
            # Load comes in bursts, so this route may have met more of it than the run did.
            around = [part for other, part in spent.items() if other != function and _only_computes(other)]
            here = _usual_ratio(around) if sum(part.cpu for part in around) >= _TELLING_WORK else 1
            return time > min(STRETCH * max(self.slowdown, here), SURE_STRETCH) * cpu

        return {function for function, part in spent.items() if waited(function, *part)}

    def cannot_explain(self, node: StackNode) -> bool:
        """Whether the node's function, under its label, was off the cpu for longer than the load accounts for."""
        if node.label not in self._waiters:
            self._waiters[node.label] = self._find_waiters(self._spent.get(node.label, {}))
        return node.function in self._waiters[node.label]
