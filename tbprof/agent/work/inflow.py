"""When each of several messages arrived, if they lay unread on one connection.

The kernel remembers only when the latest data came. So, while units run, the heartbeat's thread notes how many bytes
each WebSocket has received, and when. A message had arrived by the first note that covers its last byte.
"""

from __future__ import annotations

from _thread import LockType
from collections import deque
from functools import partial

from tbprof.agent import quiet
from tbprof.agent.work import unit
from tbprof.agent.work.queues import compiled

_BETWEEN_LOOKS = 0.02  # seconds, and so the most by which a message's wait is too short
_CONNECTIONS_IN_A_LOOK = 200  # with more, the looks are further apart, so that their cost stays the same
_MOST_NOTES = 1000

_open: dict[Inflow, bool] = {}
_close = partial(_open.pop)


class Inflow:
    __slots__ = ("_descriptor", "_notes")

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._notes: deque[tuple[int, int]] = deque()  # the bytes received so far, and when the last of them came

    def open(self) -> None:
        _open[self] = True

    def close(self) -> None:
        _close(self, None)

    def look(self) -> None:
        received, _, moment = compiled.inflow(self._descriptor)
        last = self._notes[-1][0] if self._notes else 0
        if received > last and len(self._notes) < _MOST_NOTES:
            self._notes.append((received, moment))

    def arrival(self, buffered: int) -> int:
        """Of the message that was just read, or 0. The server has read `buffered` bytes beyond it."""
        received, unread, _ = compiled.inflow(self._descriptor)
        latest: int = compiled.arrival(self._descriptor)
        last_byte = received - unread - buffered
        # The last note stays, as `look` may be reading it.
        while len(self._notes) > 1 and self._notes[0][0] < last_byte:
            self._notes.popleft()
        return self._notes[0][1] if self._notes and self._notes[0][0] >= last_byte else latest


def wait_and_look(lock: LockType, seconds: float) -> bool:
    """`lock.acquire(timeout=seconds)`, with looks at the open WebSockets meanwhile."""
    deadline = quiet.now() / 1e9 + seconds
    while (left := deadline - quiet.now() / 1e9) > 0:
        pause = _BETWEEN_LOOKS * max(1, len(_open) / _CONNECTIONS_IN_A_LOOK) if _open else left
        if lock.acquire(timeout=min(pause, left)):
            return True
        for inflow in list(_open) if unit.any_in_flight() else ():
            inflow.look()
    return False


def forget() -> None:
    _open.clear()
