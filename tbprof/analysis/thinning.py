"""Choosing what to keep of more than a page can hold."""

import heapq
from collections.abc import Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")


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
