"""What a long run needs: a window on it, totals in place of old detail, and the units that have not ended."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tbprof.model.calls import Function, Label
from tbprof.model.units import Split

_BUCKET = math.log(1.02)


class Window(NamedTuple):
    """The part of its recording that a profile covers."""

    start: int
    end: int
    # Those that ask for it again. With none, it is the latest detail, and all before it is in Profile.earlier.
    arguments: tuple[str, ...] = ()


class Step(NamedTuple):
    """What a process's stacks took between two checkpoints, as it was recorded."""

    start: int
    end: int
    nodes: Sequence[int]
    columns: Mapping[str, Sequence[int]]  # a figure for each of the nodes. One of all zeros is left out


class Steps(NamedTuple):
    paths: Sequence[int]  # for each recorded node, its index into Profile.paths, or -1
    steps: list[Step]


class Hang(NamedTuple):
    """Units of one route that had long been running at the end of the profile. The details are the oldest one's."""

    label: Label
    units: int
    start: int
    seen: int
    stack: tuple[tuple[Function, int], ...]  # with each function's line, the outermost first. Empty if unseen


class Url(NamedTuple):
    """What one slow request asked for, in a recording made with --keep-urls."""

    label: Label  # with no thread
    start: int  # as in its Unit or its Hang
    target: str  # its path and query


def rounded_latency(latency: int) -> int:
    """To within 1%, so that a week's latencies come to a few hundred distinct ones."""
    return round(math.exp(round(math.log(latency) / _BUCKET) * _BUCKET)) if latency > 0 else 0


class RouteTotal(NamedTuple):
    """Many units, added up."""

    label: Label
    kind: str
    sums: Counter[str]  # by the names in SUMS
    first: tuple[int, int]  # the start and the latency of the earliest
    slowest: int
    latencies: Counter[int]  # how many had each rounded latency

    def counting_from(self, origin: int) -> RouteTotal:
        return self._replace(first=(self.first[0] - origin, self.first[1]))


_COUNTS = ("units", "errors", "empty", "unfinished", "interrupted", "streams")
# "split" counts the units that have a Split, whose fields follow.
SUMS = (*_COUNTS, "size", "total", "waited", "queued", "split", *Split._fields)
