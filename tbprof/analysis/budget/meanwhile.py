"""Shares the waits for a loop among those who used it at about the same time."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate
from operator import mul

from tbprof.analysis.budget.entry import Entry
from tbprof.analysis.budget.stalls import Behind
from tbprof.model import NANOSECONDS, Queue, Unit

_MOST_SLICES = 1000


class _Slices:
    """Amounts by slice of the run. Finer slices would not help, as nothing says when a unit did its work."""

    def __init__(self, start: int, end: int) -> None:
        self._start, self._length = start, max((end - start) // _MOST_SLICES, NANOSECONDS)
        self._last = (end - start) // self._length
        self._changes = [0.0] * (self._last + 2)
        self.total = 0.0

    def spread(self, amount: float, start: int, end: int) -> None:
        first = min(max((start - self._start) // self._length, 0), self._last)
        last = min(max((end - self._start) // self._length, first), self._last)
        each = amount / (last - first + 1)
        self._changes[first] += each
        self._changes[last + 1] -= each
        self.total += amount

    def amounts(self, scale: float = 1) -> list[float]:
        return [max(amount, 0) * scale for amount in accumulate(self._changes[:-1])]


def blamed(
    units: Sequence[Unit], processes: Collection[int], queue: Queue, used: Mapping[str, int], behind: Sequence[Behind]
) -> dict[str, float]:
    """How much waiting each user of the loop caused. `used` has the time that each spent on it.

    The waits in `behind` are left out, as a stall's own finding has them.
    """
    start, end = min(unit.start for unit in units), max(max(unit.start, unit.end) for unit in units)
    waiting = _Slices(start, end)
    running: dict[str, _Slices] = defaultdict(lambda: _Slices(start, end))
    for unit in units:
        if unit.process not in processes:
            continue
        running[unit.route].spread(max(unit.duration - unit.queued, 1), unit.begun, unit.end)
        if not unit.stream and (waited := unit.wait_in(queue)):
            to_begin = min(unit.delay, waited) if unit.entry == queue else 0
            waiting.spread(to_begin, unit.start, unit.begun)
            waiting.spread(waited - to_begin, unit.begun, unit.end)

    stalled = Counter[Entry]()
    for entry, _, time in behind:
        stalled[entry] += time
    for entry, time in stalled.items():
        lengths = entry.stalls.lengths if entry.stalls else {}
        whole = sum(lengths.values())
        for stall, length in lengths.items():
            waiting.spread(-time * length / whole, stall.start, stall.start + stall.duration)

    for name in used.keys() - running.keys():
        running[name].spread(1, start, end)  # nothing says when a thread did its work, so it gets the whole run
    uses = {name: running[name].amounts(time / running[name].total) for name, time in used.items()}
    in_all = map(sum, zip(*uses.values(), strict=True))
    waits_per_use = [waited / use if use else 0 for waited, use in zip(waiting.amounts(), in_all, strict=True)]
    return {name: sum(map(mul, its, waits_per_use)) for name, its in uses.items()}
