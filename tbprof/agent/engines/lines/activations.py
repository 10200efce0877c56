"""Follows each call of a timed function, for what line_profiler gets wrong.

It stops a line's clock at an await or a yield and does not start it again, so coroutines and generators are timed here
instead. And it counts a recursive call's time once more on the calling line at each level, which is taken off here.
A module's top level is timed here too, as its code cannot be swapped for the copy that line_profiler needs.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from types import CodeType, FrameType

from tbprof.agent import quiet
from tbprof.agent.engines.functions import CO_ASYNC

CO_RESUMABLE = CO_ASYNC | 0x20

Place = tuple[int, int]  # a listing's number, and a line


def has_own_lines(code: CodeType) -> bool:
    """Whether its lines are timed here."""
    return bool(code.co_flags & CO_RESUMABLE) or code.co_name == "<module>"


class _Activation:
    """A call from its start, or from a yield, to its end or the next yield. It goes on through an await."""

    __slots__ = ("awaits", "began", "line", "line_began", "listing", "outer_line", "was_thrown_into")

    def __init__(self, listing: int, began: int, line: int, outer_line: int) -> None:
        self.listing = listing
        self.began = self.line_began = began
        self.line = line  # 0 where line_profiler times the lines
        self.outer_line = outer_line  # of the same function, further up the stack; 0 if this call is not recursive
        self.awaits = self.was_thrown_into = False


class Activations:
    def __init__(self, listing_of_code: Mapping[int, int]) -> None:
        """`listing_of_code` goes by the id of the code. Nothing here holds on to code or a frame."""
        self._listing_of_code = listing_of_code
        self._by_frame: dict[int, _Activation] = {}
        self._running: dict[int, int] = defaultdict(int)
        self.hits: dict[Place, int] = defaultdict(int)
        self.times: dict[Place, int] = defaultdict(int)  # to add to line_profiler's, so some are negative

    def _outer_line(self, frame: FrameType, listing: int) -> int:
        caller = frame.f_back
        while caller is not None and self._listing_of_code.get(id(caller.f_code)) != listing:
            caller = caller.f_back
        return 0 if caller is None else caller.f_lineno or 0

    def start(self, frame: FrameType) -> None:
        began, code = quiet.now(), frame.f_code
        listing = self._listing_of_code.get(id(code))
        if listing is not None:
            outer_line = self._outer_line(frame, listing) if self._running[listing] else 0
            line = (frame.f_lineno or 0) if has_own_lines(code) else 0
            self._running[listing] += 1
            self._by_frame[id(frame)] = _Activation(listing, began, line, outer_line)

    def start_or_resume(self, frame: FrameType) -> None:
        activation = self._by_frame.get(id(frame))
        if activation is not None and activation.awaits:
            activation.awaits = False
        else:
            self.start(frame)

    def throw_into(self, frame: FrameType) -> None:
        self.start_or_resume(frame)
        if (activation := self._by_frame.get(id(frame))) is not None:
            activation.was_thrown_into = True

    def begin_line(self, frame: FrameType) -> None:
        now = quiet.now()
        if id(frame) not in self._by_frame:  # it was running at a fork
            self.start(frame)
        activation = self._by_frame.get(id(frame))
        if activation is not None:
            self.times[activation.listing, activation.line] += max(now - activation.line_began, 0)
            line = frame.f_lineno or 0
            # From Python 3.12, an await that is cancelled reports its line a second time.
            if line != activation.line or not activation.was_thrown_into:
                self.hits[activation.listing, line] += 1
            activation.line, activation.was_thrown_into = line, False
            activation.line_began = quiet.now()

    def suspend(self, frame: FrameType, value: object) -> None:
        # An asynchronous generator wraps what it yields, to tell that from what it awaits.
        if not frame.f_code.co_flags & CO_ASYNC or type(value).__name__ == "async_generator_wrapped_value":
            self.end(frame)
        elif (activation := self._by_frame.get(id(frame))) is not None:
            activation.awaits = True

    def end(self, frame: FrameType) -> None:
        activation = self._by_frame.pop(id(frame), None)
        if activation is not None:
            self._count(activation)

    def _count(self, ended: _Activation) -> None:
        now = quiet.now()
        self._running[ended.listing] -= 1
        if ended.line:
            self.times[ended.listing, ended.line] += now - ended.line_began
        if ended.outer_line:
            self.times[ended.listing, ended.outer_line] -= now - ended.began

    def forget_those_under_way(self) -> None:
        self._by_frame.clear()

    def end_all(self) -> None:
        """Count the time of the lines that are still running or awaiting."""
        while self._by_frame:
            _, activation = self._by_frame.popitem()
            self._count(activation)
