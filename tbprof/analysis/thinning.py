"""Choosing what to keep of more than a page can hold."""

import heapq
from collections.abc import Container, Sequence
from typing import Generic, TypeVar

from tbprof.analysis.routes import RouteRow
from tbprof.model import Profile, Unit

Item = TypeVar("Item")

_SLOWEST_KEPT = 5  # of each route, however many fail
# Added to a unit's duration, to rank it.
_FAILED, _SLOWEST, _WANTED = 2**63, 2**64, 2**65


def fair_shares(sizes: Sequence[int], budget: int) -> list[int]:
    """How many to keep of each group: small groups stay whole, and the large ones share what is left equally."""
    shares = [0] * len(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[index] = min(sizes[index], budget // (len(sizes) - done))
        budget -= shares[index]
    return shares


def evenly(items: Sequence[Item], count: int) -> list[Item]:
    """With the first and the last."""
    if len(items) <= count:
        return list(items)
    return [items[step * (len(items) - 1) // max(count - 1, 1)] for step in range(count)]


class NotableAndTypical(Generic[Item]):
    """Keeps `count` of the `size` items offered: half from the top of their ranking, and an even spread of the rest.

    It holds no more than it keeps, as there may be millions.
    """

    def __init__(self, size: int, count: int) -> None:
        self._most_notable = (count + 1) // 2
        self._notable: list[tuple[float, int, Item]] = []
        self._typical: list[Item] = []
        self._most_typical = count - self._most_notable
        self._rest = size - self._most_notable
        self._offered = 0

    def offer(self, item: Item, rank: float) -> None:
        entry = (rank, self._offered, item)
        self._offered += 1
        if len(self._notable) < self._most_notable:
            heapq.heappush(self._notable, entry)
            return
        _, _, passed_over = heapq.heappushpop(self._notable, entry)
        if len(self._typical) * self._rest < (self._offered - self._most_notable) * self._most_typical:
            self._typical.append(passed_over)

    def kept(self) -> list[Item]:
        return [item for _, _, item in self._notable] + self._typical


def thinned_units(profile: Profile, routes: Sequence[RouteRow], most: int, wanted: Container[int] = ()) -> list[Unit]:
    """Each route's slowest and failed units, and an even spread of its others. `wanted` has starts to keep first."""
    shares = fair_shares([row.requests for row in routes], most)
    choices = {
        row.name: NotableAndTypical[Unit](row.requests, share) for row, share in zip(routes, shares, strict=True)
    }
    slow = {row.name: min(row.steady[-_SLOWEST_KEPT - 1 :], default=0) for row in routes}
    for unit in profile.units:
        rank = unit.duration + _FAILED * unit.failed + _SLOWEST * (unit.duration > slow[unit.route])
        choices[unit.route].offer(unit, rank + _WANTED * (unit.start in wanted))
    return [unit for choice in choices.values() for unit in choice.kept()]
