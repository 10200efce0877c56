"""Something that runs one unit at a time: a user's session, a WebSocket, a kernel.

A report has one queue for all sessions, so from the units' times alone it would blame a wait on other people's work.
Here it is known whom each unit waited for. Call all of this untraced, or under PROFILER.
"""

from __future__ import annotations

from collections import deque

from tbprof.agent import quiet
from tbprof.agent.work import holders, queues
from tbprof.agent.work.queues import Queue
from tbprof.agent.work.unit import Unit

_TURNS_KEPT = 50
_SHORTEST_TURN = 1_000_000  # nanoseconds. A framework's many tiny steps would push out the turns that matter


def queue_for(name: str) -> Queue:
    return Queue(queues.RUNNING_UNITS, name, size=1)


class _Turn:
    __slots__ = ("blamed", "end", "route", "start", "unit")

    def __init__(self, holder: Unit) -> None:
        self.unit: Unit | None = holder  # until it ends, as its route may change
        self.route, self.start, self.end = "", holder.admitted, 0
        self.blamed = 0  # of its own wait


class OneAtATime:
    __slots__ = ("_latest", "_queue", "free_since")

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._latest: deque[_Turn] = deque(maxlen=_TURNS_KEPT)
        self.free_since = 0  # when the latest unit ended

    def admit(self, holder: Unit) -> None:
        """Its turn began at `holder.admitted`. That lasts until it ends, or the next turn begins."""
        if self._latest:
            last = self._latest[-1]
            last.end = last.end or holder.admitted
            if last.end - last.start < _SHORTEST_TURN:
                self._latest.pop()
        holder.entry = self._queue
        turn = holder.state(self._note_end, lambda: _Turn(holder))
        self._latest.append(turn)
        _turns[holder] = self, turn

    def _note_end(self, holder: Unit, turn: _Turn) -> None:
        _turns.pop(holder, None)
        self.free_since = quiet.now()
        turn.unit, turn.route, turn.end = None, holder.route.route, turn.end or self.free_since
        if waited := holder.waits.get(self._queue, 0) - turn.blamed:
            self._blame(holder, waited, self._others_between(holder, holder.start, turn.start))

    def _others_between(self, waiter: Unit, start: int, end: int) -> list[tuple[str, int]]:
        """The route of each turn between those moments, and for how long it ran then."""
        return [
            (each.route if (running := each.unit) is None else running.route.route, time)
            for each in list(self._latest)
            if each.unit is not waiter and (time := min(each.end or end, end) - max(each.start, start)) > 0
        ]

    def _blame(self, waiter: Unit, waited: int, others: list[tuple[str, int]]) -> None:
        total = sum(time for _, time in others)
        for route, time in others:
            holders.blame_route(self._queue, waiter.route.route, route, waited * time // total)

    def _wait_again(self, waiter: Unit, turn: _Turn, start: int, end: int, most: int) -> int:
        others = self._others_between(waiter, start, end)
        waited = min(sum(time for _, time in others), most)
        if waited <= 0:
            return 0
        waiter.waited(self._queue, start, end, waited)
        self._blame(waiter, waited, others)
        turn.blamed += waited
        return waited


_turns: dict[Unit, tuple[OneAtATime, _Turn]] = {}  # of the units in flight


def hand_over(holder: Unit, successor: Unit) -> None:
    """For a unit that goes on with what another one began, in the same turn."""
    if held := _turns.get(holder):
        held[0].admit(successor)


def wait_again(waiter: Unit, start: int, end: int, most: int) -> int:
    """For a unit that needs a second turn. Counts the time that others had meanwhile, up to `most`, and returns it."""
    held = _turns.get(waiter)
    return held[0]._wait_again(waiter, held[1], start, end, most) if held else 0


def forget() -> None:
    _turns.clear()
