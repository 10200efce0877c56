"""Lends memray's thread numbers from a pool, one for each role.

memray keeps a table for each number that it has seen, and a server may start a thread for each request. A lent number
also says whose work an allocation was.
"""

from __future__ import annotations

import sys
from _thread import _local
from collections import defaultdict
from itertools import count
from typing import NamedTuple

from tbprof.agent import labels, threads
from tbprof.agent.engines.memory.tracker import Tracker

_FIRST_NUMBER = 2**40  # beyond any that memray gives out


class Owner(NamedTuple):
    role: str
    tag: int  # for frames that no activity encloses


_STRANGER = Owner(threads.OTHER, labels.BASE)  # a thread that C started, or any in its first and last moments


class _Borrowed(_local):
    number: int | None = None


class Lanes:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._numbers = count(_FIRST_NUMBER)
        self._owners: dict[int, Owner] = {}
        self._free: dict[Owner, list[int]] = defaultdict(list)
        self._borrowed = _Borrowed()
        self.lost_a_thread = False

    def owner(self, number: int) -> Owner:
        return self._owners.get(number, _STRANGER)

    def enter(self, owner: Owner, *, is_new: bool = False) -> None:
        """Two threads never share a number at once, as memray keeps one stack for each."""
        try:
            number = self._free[owner].pop()
        except IndexError:
            number = next(self._numbers)
            self._owners[number] = owner
        self._note_move(number, self._tracker.renumber_thread(number, hook=is_new))

    def leave(self) -> None:
        """Give the number back, and unhook memray so that the thread's last moments add nothing. Others' hooks stay."""
        if self._borrowed.number is not None:
            is_ours = sys.getprofile() is None  # as memray's has no object
            self._note_move(None, self._tracker.renumber_thread(None, unhook=is_ours))

    def _note_move(self, number: int | None, left: int | None) -> None:
        borrowed, self._borrowed.number = self._borrowed.number, number
        if left is None:
            self.lost_a_thread = True
        elif left == borrowed:
            self._free[self._owners[left]].append(left)
