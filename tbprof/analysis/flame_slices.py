"""A flame graph's times by slices of the run, so that it can follow the timeline's zoom."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tbprof.model import NANOSECONDS, Profile
from tbprof.model.long_runs import Step
from tbprof.model.stack_table import StackTable

MOST_FIGURES = 60_000  # of frames with a time in a slice
_MOST_SLICES = 512
_SHORTEST = 2 * NANOSECONDS  # as long as a step

Times = dict[str, Counter[int]]  # by a measure, and by a frame


class Slice(NamedTuple):
    start: int
    end: int
    own: Times


def _own_times(step: Step, paths: Sequence[int], parents: Sequence[int]) -> tuple[Counter[int], Counter[int]]:
    """Wall and cpu time by path, worked out as they are for the whole profile."""
    places = [paths[node] for node in step.nodes]
    sums: Times = defaultdict(Counter)
    for name, column in step.columns.items():
        for path, amount in zip(places, column, strict=True):
            if amount and path >= 0:
                sums[name][path] += amount
    awaiting = sums["awaiting"].copy()
    for path, time in sums["awaiting"].items():  # which counts for each coroutine around it too
        while (path := parents[path]) >= 0 and path not in sums["awaiting"]:
            pass
        awaiting[path] -= time
    return sums["wall"] + +awaiting - sums["overlap"], sums["wall"] - sums["waited"]


def _joined(slices: Sequence[Slice]) -> Slice:
    own: Times = defaultdict(Counter)
    for each in slices:
        for name, times in each.own.items():
            own[name].update(times)
    return Slice(min(each.start for each in slices), max(each.end for each in slices), own)


def _coarser(slices: dict[int, Slice]) -> dict[int, Slice]:
    pairs = defaultdict(list)
    for number, each in slices.items():
        pairs[number // 2].append(each)
    return {number: _joined(pair) for number, pair in pairs.items()}


def flame_slices(profile: Profile, frame_of: Callable[[int], int], is_idle: Callable[[int], bool]) -> list[Slice]:
    """The measures are wall, cpu and busy. Both functions take an index into the profile's paths."""
    steps = [(step, process.paths) for process in profile.steps for step in process.steps]
    if len(steps) < 2:
        return []
    parents, length = StackTable.of(profile.paths).parents, _SHORTEST
    while (profile.elapsed or 0) > _MOST_SLICES * length:
        length *= 2
    # The processes end their steps together, on the even seconds of the time of day.
    phase = profile.clock.epoch_at(0) if profile.clock else 0
    slices: dict[int, Slice] = {}
    for step, paths in steps:
        number = ((step.start + step.end) // 2 + phase) // length
        start, end, own = slices.get(number) or Slice(step.start, step.end, defaultdict(Counter))
        slices[number] = Slice(min(start, step.start), max(end, step.end), own)
        wall, cpu = _own_times(step, paths, parents)
        for path, time in wall.items():
            if (frame := frame_of(path)) >= 0:
                own["wall"][frame] += time
                own["cpu"][frame] += cpu[path]
                own["busy"][frame] += 0 if is_idle(path) else time
    while len(slices) > 1 and sum(len(each.own["wall"]) for each in slices.values()) > MOST_FIGURES:
        slices = _coarser(slices)
    return [slices[number] for number in sorted(slices)] if len(slices) > 1 else []
