"""Arrays of integers with an entry for each of a million stacks, and the few ways in which they are added up.

Loops write through a memoryview, which takes half the time of writing to the array itself.
"""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import count
from typing import TypeAlias

Column: TypeAlias = "array[int]"


def zeros(length: int) -> Column:
    return array("q", [0]) * length


def numbering() -> dict[Hashable, int]:
    """A dictionary that gives each new key the next number."""
    return defaultdict(count().__next__)


def add_at(column: Column, places: Sequence[int], amounts: Sequence[int]) -> None:
    if any(amounts):
        with memoryview(column) as view:
            for place, amount in zip(places, amounts, strict=False):
                if amount:
                    view[place] += amount


def summed(amounts: Sequence[int], groups: Sequence[int], length: int) -> Column:
    """The amounts added up by their groups. Group -1 is dropped."""
    sums = zeros(length + 1)
    add_at(sums, groups, amounts)
    sums.pop()
    return sums


def with_descendants(own: Sequence[int], parents: Sequence[int]) -> Column:
    """For a tree whose parents come before their children, and whose roots have the parent -1."""
    totals = array("q", own)
    if any(totals):
        with memoryview(totals) as view:
            # `reversed` reads each entry only when its turn comes, by which time its children have added theirs.
            for parent, total in zip(reversed(parents), reversed(totals), strict=True):
                if total and parent >= 0:
                    view[parent] += total
    return totals
