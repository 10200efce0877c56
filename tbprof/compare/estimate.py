"""The statistics: from paired timings to a ratio and its confidence interval.

Requests to one process share that process's luck (memory layout, hash seed), so they are not independent. Each round
is therefore reduced to one pair of times, and only the rounds are counted as samples.
"""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

CONFIDENCE = 0.95


class Pair(NamedTuple):
    base: float
    head: float


class Estimate(NamedTuple):
    base: float  # geometric means over the rounds, so that head / base is the ratio
    head: float
    low: float
    high: float
    at_least: float  # a one-sided bound at CONFIDENCE, for this estimate taken alone

    @property
    def ratio(self) -> float:
        return self.head / self.base

    def is_clearly_above(self, limit: float) -> bool:
        """The interval, widened for the number of rows, shows that the slowdown is real. Its size is a second question.

        That one is asked only of rows that did slow down, so widening its bound too would miss regressions for little.
        """
        return self.low > 1 and self.at_least > limit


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
    """Student's interval for the mean log ratio, which misses the true ratio with probability `risk`."""
    gaps = [math.log(pair.head / pair.base) for pair in rounds]
    centre = statistics.fmean(gaps)
    error = statistics.stdev(gaps) / math.sqrt(len(gaps))
    margin = t_critical(risk, len(gaps) - 1) * error
    return Estimate(
        statistics.geometric_mean(pair.base for pair in rounds),
        statistics.geometric_mean(pair.head for pair in rounds),
        math.exp(centre - margin),
        math.exp(min(centre + margin, 700)),  # past that, a float overflows
        math.exp(centre - t_critical(2 * (1 - CONFIDENCE), len(gaps) - 1) * error),
    )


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
