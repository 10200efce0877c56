"""Latencies by route."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tbprof.model import Profile, Unit


class RouteRow(NamedTuple):
    name: str  # "GET /data/runs"
    requests: int
    errors: int
    empty: int
    unfinished: int
    size: int
    total: int
    first: int
    steady: list[int]  # every latency but the first, in ascending order

    @property
    def method(self) -> str:
        return self.name.partition(" ")[0] if " " in self.name else ""

    @property
    def path(self) -> str:
        return self.name.partition(" ")[2] or self.name

    def percentile(self, percent: float) -> int | None:
        """By nearest rank, so it is a latency that happened. None when only the first call did."""
        return self.steady[max(math.ceil(len(self.steady) * percent / 100) - 1, 0)] if self.steady else None


def _row(name: str, requests: Sequence[Unit]) -> RouteRow:
    first = min(requests, key=lambda request: request.start)
    return RouteRow(
        name,
        len(requests),
        sum(request.failed for request in requests),
        sum(request.empty for request in requests),
        sum(request.unfinished for request in requests),
        sum(request.size for request in requests),
        sum(request.duration for request in requests),
        first.duration,
        sorted(request.duration for request in requests if request is not first),
    )


def route_rows(profile: Profile) -> list[RouteRow]:
    """By total time, the most first."""
    by_route = defaultdict(list)
    for request in profile.units:
        by_route[request.route].append(request)
    return sorted((_row(*item) for item in by_route.items()), key=lambda row: (-row.total, row.name))
