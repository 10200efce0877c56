"""Running the rounds. Each has a fresh process for either side, and the side that goes first alternates."""

import contextlib
from collections.abc import Iterator, Sequence

from tbprof.compare.signals import deadline
from tbprof.compare.verdict import Round
from tbprof.compare.visitor import Visitor, take_turns
from tbprof.errors import UserError
from tbprof.model import NANOSECONDS
from tbprof.runner import serving
from tbprof.targets.target import Target
from tbprof.traffic.progress import Progress
from tbprof.traffic.session import Session

STARTUP_PATIENCE_SECONDS = 300.0
ONE_AT_A_TIME = (
    "base and head could not run at the same time, so they took turns, which widens the intervals. "
    "Give them different ports, or port 0."
)

# Unless told otherwise, a round makes about this much warmed-up traffic, in an even number of passes.
_WARM_SECONDS = 1.4
_MIN_PASSES, _MAX_PASSES = 4, 40


class _CannotShare(Exception):
    """The second server did not start beside the first, most likely because both want one port."""


class Rounds:
    def __init__(self, base: Target, head: Target, session: Session | None, repeat: int | None) -> None:
        self._targets = {"base": base, "head": head}
        self._session = session
        self._repeat = repeat
        self._together = True
        self.warnings: list[str] = []

    def run(self, count: int) -> list[Round]:
        rounds = []
        with Progress("compare", "rounds", count) as progress:
            for number in range(count):
                rounds.append(self._round(["head", "base"] if number % 2 else ["base", "head"]))
                progress.advance()
        return rounds

    def _round(self, sides: Sequence[str]) -> Round:
        if self._together:
            try:
                return Round(**self._measure(sides))
            except _CannotShare:
                # A server that is simply broken fails again alone, and its error is shown then.
                self._together = False
                self.warnings.append(ONE_AT_A_TIME)
        return Round(**self._measure(sides[:1]), **self._measure(sides[1:]))

    def _measure(self, sides: Sequence[str]) -> dict[str, Visitor]:
        with contextlib.ExitStack() as stack:
            visitors: dict[str, Visitor] = {}
            for side in sides:
                try:
                    visitor = stack.enter_context(self._launched(side))
                except UserError as error:
                    raise _CannotShare if visitors else error from None
                # With SO_REUSEPORT both can listen on one port, and either might answer.
                if any(other.address[:2] == visitor.address[:2] for other in visitors.values()):
                    raise _CannotShare
                visitors[side] = visitor
            take_turns(list(visitors.values()), warm=False, swapped=False)
            self._repeat = self._repeat or _passes_for(visitors[sides[0]])
            for number in range(self._repeat):
                take_turns(list(visitors.values()), warm=True, swapped=number % 2 == 0)
        return visitors

    @contextlib.contextmanager
    def _launched(self, side: str) -> Iterator[Visitor]:
        """Loading is waited for here, so that it does not compete with the other side's start-up."""
        with contextlib.ExitStack() as stack:
            too_slow = f"it did not listen on a port within {STARTUP_PATIENCE_SECONDS:g} s."
            try:
                with deadline(STARTUP_PATIENCE_SECONDS, too_slow):
                    server = stack.enter_context(serving(self._targets[side]))
                server.wait_until_loaded()
            except UserError as error:
                raise UserError(f"--{side}: {error}") from error
            yield Visitor(side, server.address, server.startup, self._session)


def _passes_for(visitor: Visitor) -> int:
    seconds_for_both = 2 * sum(answers.times[0] for answers in visitor.itinerary) / NANOSECONDS
    return max(_MIN_PASSES, min(_MAX_PASSES, 2 * round(_WARM_SECONDS / seconds_for_both / 2)))
