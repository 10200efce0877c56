"""Histograms of the routes' latencies, on one logarithmic scale so that they can be compared."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

from tbprof.analysis.routes import RouteRow

BINS = 48
_SHORTEST = 1_000


def bin_edges(routes: Sequence[RouteRow]) -> list[int]:
    """From a power of ten below every latency to one above."""
    extremes = [latency for row in routes for latency in (row.first, *row.steady[:1], *row.steady[-1:])]
    low = math.floor(math.log10(max(min(extremes, default=0), _SHORTEST)))
    high = math.floor(math.log10(max([*extremes, _SHORTEST]))) + 1
    return [round(10 ** (low + (high - low) * step / BINS)) for step in range(BINS + 1)]


def histogram(row: RouteRow, edges: Sequence[int]) -> list[int]:
    """Like the percentiles, it leaves out the first call."""
    cuts = [0, *(bisect_left(row.steady, edge) for edge in edges[1:-1]), len(row.steady)]
    return [after - before for before, after in pairwise(cuts)]
