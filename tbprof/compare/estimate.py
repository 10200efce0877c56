"""The statistics: from paired timings to a ratio and its confidence interval.

Requests to one process share that process's luck (memory layout, hash seed), so they are not independent. Each round
is therefore reduced to one pair of times, and only the rounds are counted as samples.
"""

import math
import statistics
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

CONFIDENCE = 0.95
MAX_ROUNDS = 1000


class Pair(NamedTuple):
    base: float
    head: float


class Estimate(NamedTuple):
    """Student's interval for the mean log ratio, which misses the true ratio with probability `risk`."""

    base: float  # geometric means over the rounds, so that head / base is the ratio
    head: float
    spread: float  # the standard deviation of the rounds' log ratios
    rounds: int
    risk: float

    @property
    def ratio(self) -> float:
        return self.head / self.base

    @property
    def low(self) -> float:
        return self.ratio / self._margin(self.risk)

    @property
    def high(self) -> float:
        return self.ratio * self._margin(self.risk)

    def _margin(self, risk: float) -> float:
        error = self.spread / math.sqrt(self.rounds)
        return math.exp(min(t_critical(risk, self.rounds - 1) * error, 600))  # much past that, a float overflows

    def is_clearly_above(self, limit: float) -> bool:
        """Whether the slowdown is real, and larger than `limit`.

        The first test uses the interval, which is widened for the number of rows. The second is one-sided and not
        widened: only rows that passed the first get there, and widening it too would miss real regressions.
        """
        return self.low > 1 and self.ratio / self._margin(2 * (1 - CONFIDENCE)) > limit

    def rounds_until(self, is_decided: Callable[["Estimate"], bool]) -> int:
        """The fewest rounds that would satisfy `is_decided` at this ratio and spread. MAX_ROUNDS + 1 if none would."""
        counts = range(self.rounds, MAX_ROUNDS + 1)
        return self.rounds + bisect_left(counts, True, key=lambda count: is_decided(self._replace(rounds=count)))


def typical_pair(base: Sequence[float], head: Sequence[float]) -> Pair:
    """Reduce the timings of one request, taken in pairs, to a typical time on each side.

    The machine's speed drifts, but little within a pair. So the ratio is the median of the pairs' ratios, which is far
    steadier than the ratio of two medians.
    """
    logs = [(math.log(one), math.log(other)) for one, other in zip(base, head, strict=True)]
    level = statistics.median((one + other) / 2 for one, other in logs)
    gap = statistics.median(other - one for one, other in logs)
    return Pair(math.exp(level - gap / 2), math.exp(level + gap / 2))


def estimate(rounds: Sequence[Pair], risk: float) -> Estimate:
    return Estimate(
        statistics.geometric_mean(pair.base for pair in rounds),
        statistics.geometric_mean(pair.head for pair in rounds),
        statistics.stdev(math.log(pair.head / pair.base) for pair in rounds),
        len(rounds),
        risk,
    )


@cache
def t_critical(risk: float, freedom: int) -> float:
    """The t that Student's distribution exceeds, in either direction, with probability `risk`."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        if _probability_within(angle, freedom) < 1 - risk:
            low = angle
        else:
            high = angle
    return math.sqrt(freedom) * math.tan(low)


def _probability_within(angle: float, freedom: int) -> float:
    """P(|T| < t), where t = sqrt(freedom) * tan(angle). For whole degrees of freedom it is a finite series."""
    cosine, is_odd = math.cos(angle), freedom % 2
    term, total = (cosine if is_odd else 1.0), 0.0
    for power in range(is_odd, freedom - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    total *= math.sin(angle)
    return (angle + total) * 2 / math.pi if is_odd else total
