"""Choosing what to keep of more than a page can hold."""

from collections.abc import Callable, Sequence
from typing import TypeVar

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


def notable_and_typical(items: Sequence[Item], count: int, rank: Callable[[Item], float]) -> list[Item]:
    """Half from the top of the ranking, and half spread evenly over the rest, in their given order."""
    if len(items) <= count:
        return list(items)
    ranked = sorted(range(len(items)), key=list(map(rank, items)).__getitem__, reverse=True)
    notable = (count + 1) // 2
    return [items[index] for index in sorted(ranked[:notable] + evenly(sorted(ranked[notable:]), count - notable))]
