"""Cuts a very large tree of stacks down to a sample, so that a report takes seconds however much the program did.

A test suite or a notebook can leave a million stacks, nearly all of which took microseconds. A stack that took long
keeps its figures. Of the others, a few stand for the rest, as if a sampler had seen them. The function table is not
made from the sample, and stays exact.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tbprof.model import Profile
from tbprof.model.columns import Column, between, column, numbering, sampled, summed, take
from tbprof.model.stack_table import StackTable

MOST_STACKS = 150_000
_SAMPLES = 15_000  # with their callers, they come to about five times as many stacks


def _steps(work: Sequence[int]) -> list[int]:
    """For each group, the time that a sample stands for. Square roots give a quick route more than its share."""
    scale = sum(math.sqrt(max(time, 0)) for time in work) / _SAMPLES
    return [round(math.sqrt(max(time, 0)) * scale) for time in work]


def _weights(table: StackTable) -> Column:
    """Each stack's wall time in the sample. Each route and each activity is sampled apart, and keeps its total."""
    groups: dict[Any, int] = numbering()
    group_of = take([groups[label.activity, label.route] for label, _ in table.keys], table.key_of, "i")
    # By cpu time where that is known, as one idle wait can outweigh all of a thread's work.
    work = summed(table.own.get("cpu") or table.own["wall"], group_of, len(groups))
    return sampled(table.own["wall"], group_of, _steps(work))


def _with_callers(parents: Sequence[int], nodes: Sequence[int]) -> Column:
    found = {-1}
    for node in nodes:
        while node not in found:
            found.add(node)
            node = parents[node]
    return column(sorted(found - {-1}))


def with_fewer_stacks(profile: Profile) -> Profile:
    if len(profile.paths) <= MOST_STACKS or "wall" not in (table := StackTable.of(profile.paths)).own:
        return profile
    weights = _weights(table)
    cited = (path for unit in profile.kept_units for path in unit.own)
    stalled = (stall.path for stall in profile.stalls)
    nodes = _with_callers(table.parents, [*between(weights, 1), *cited, *stalled, *table.overlapping()])
    fewer, places = table.part(nodes)
    weights, wall = take(weights, nodes), fewer.own["wall"]
    factors = [weight / time if time else 0 for weight, time in zip(weights, wall, strict=True)]
    for name, amounts in fewer.own.items():
        fewer.own[name] = column(round(a * factor) if a else 0 for a, factor in zip(amounts, factors, strict=True))
    return replace(
        profile,
        paths=fewer,
        stacks=[],
        steps=[],  # most of the stacks that they refer to are gone
        kept_units=[unit._replace(own={places[p]: own for p, own in unit.own.items()}) for unit in profile.kept_units],
        stalls=[stall._replace(path=places[stall.path]) for stall in profile.stalls],
    )
