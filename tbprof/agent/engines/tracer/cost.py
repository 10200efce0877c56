"""What the C tracer adds to each call, so that the report can subtract it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tbprof.agent import labels, quiet

_CALLS = range(500)
_ROUNDS = 7


def _nothing() -> None:
    pass


def _call_python() -> None:
    for _ in _CALLS:
        _nothing()


def _call_builtin() -> None:
    for _ in _CALLS:
        callable(_)


_LOOPS = {"python": _call_python, "builtin": _call_builtin}


class TracerCost:
    """Make it once the tracer has started and before its hooks are attached, and call `measure` once they are.

    One moment's speed can be half or twice the next one's, so costs are kept in units of the tracer's pace.
    """

    def __init__(self, tracer: Any) -> None:
        self._tracer = tracer
        self._untraced = {kind: self._typical(self._time_untraced, loop)[0] for kind, loop in _LOOPS.items()}
        self._first_pace: int = tracer.pace_now()
        self._in_paces: dict[str, tuple[float, float]] = {}

    def measure(self) -> None:
        for kind, loop in _LOOPS.items():
            inside, outside = self._typical(self._time_traced, loop)
            share = max(1 - self._untraced[kind] / (inside + outside or 1), 0) / len(_CALLS)
            self._in_paces[kind] = (inside * share, outside * share)

    def per_call(self) -> dict[str, tuple[float, float]]:
        """For each kind of callee, the nanoseconds added to its own time and to its caller's, at the mean pace."""
        total, samples = self._tracer.pace_samples()
        pace = (total + self._first_pace) / (samples + 1)
        return {kind: (inside * pace, outside * pace) for kind, (inside, outside) in self._in_paces.items()}

    def _typical(self, timer: Callable[[Callable[[], None]], list[int]], loop: Callable[[], None]) -> list[float]:
        rounds = []
        for _ in range(_ROUNDS):
            before, times, after = self._tracer.pace_now(), timer(loop), self._tracer.pace_now()
            rounds.append([2 * time / (before + after) for time in times])
        return sorted(rounds, key=sum)[_ROUNDS // 2]

    def _time_untraced(self, loop: Callable[[], None]) -> list[int]:
        began = quiet.now()
        loop()
        return [quiet.now() - began]

    def _time_traced(self, loop: Callable[[], None]) -> list[int]:
        token = labels.enter(labels.BASE)
        loop()
        labels.leave(token)
        outer, *inner = (wall for _, _, _, wall, _, _ in self._tracer.checkpoint([])[1])
        return [sum(inner), outer]
