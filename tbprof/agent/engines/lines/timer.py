"""The Python side of the line timer: which code objects it times, and the figures that it has so far."""

from __future__ import annotations

import weakref
from collections import defaultdict
from functools import partial
from types import CodeType
from typing import NamedTuple

from tbprof.agent import native
from tbprof.agent.engines.lines import hooks

_LEAST_PER_HIT = 2  # nanoseconds. The cost of timing is an estimate, and may be more than a quick line's own time


class Figures(NamedTuple):
    hits: int = 0
    time: int = 0

    def plus(self, hits: int, time: int) -> Figures:
        return Figures(self.hits + hits, self.time + time)


class LineTimer:
    """Knows each listing by a number, and holds on to none of the program's code."""

    def __init__(self) -> None:
        self._listing_of_code: dict[int, int] = {}  # by identity, as code from different files can compare equal
        self._watchers: dict[int, weakref.ref[CodeType]] = {}
        self.hooks = hooks.for_this_python()

    def stop(self) -> None:
        for identity in list(self._watchers):
            self._forget(identity)
        self.forget_lines_under_way()

    def forget_lines_under_way(self) -> None:
        native.extension.forget_lines_under_way()

    def listing_of(self, code: CodeType) -> int | None:
        """None unless this very code object is timed."""
        return self._listing_of_code.get(id(code))

    def time(self, code: CodeType, listing: int) -> None:
        self._listing_of_code[id(code)] = listing
        self._watchers[id(code)] = weakref.ref(code, partial(self._forget, id(code)))
        native.extension.time_lines(id(code), listing)
        self.hooks.listen_to(code)

    def _forget(self, identity: int, reference: object = None) -> None:
        native.extension.stop_timing_lines(identity)
        self._listing_of_code.pop(identity, None)
        self._watchers.pop(identity, None)

    def read(self) -> dict[int, dict[int, Figures]]:
        """By listing and line. A line that is still running is counted up to now."""
        totals: dict[int, dict[int, Figures]] = defaultdict(dict)
        numbers = iter(memoryview(native.extension.read_lines()).cast("q"))
        for listing, line, hits, time in zip(numbers, numbers, numbers, numbers, strict=True):
            totals[listing][line] = Figures(hits, max(time, hits * _LEAST_PER_HIT))
        return totals
