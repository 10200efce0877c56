"""Marks each unit's frame with its generation: its route's 1st unit, the 2nd and 3rd, the 4th to 7th, and so on.

memray says what each stack holds at the end, and not since when. The generations tell a cache that is full from memory
that grows with each request, at a cost that grows only with the logarithm of their number.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

from tbprof.agent import labels
from tbprof.recording.own_code import ACTIVITY_FRAME


@cache
def _call(tag: int, generation: int) -> Callable[..., Any]:
    return labels.call_named(f"{ACTIVITY_FRAME}{tag}-{generation}")


def tag_and_generation(frame_name: str) -> tuple[int, int]:
    tag, _, generation = frame_name.removeprefix(ACTIVITY_FRAME).partition("-")
    return int(tag), int(generation)


class Generations:
    """Takes the place of the accounts, to count the units. An account is then only its tag."""

    def __init__(self) -> None:
        self.units: dict[int, int] = defaultdict(int)

    def begin_account(self, tag: int) -> int:
        self.units[tag] += 1
        return tag

    def rename_account(self, account: int, tag: int) -> int:
        return self.begin_account(tag)

    def note_queue(self, account: int, began_ago: int, ended_ago: int) -> None:
        pass

    def end_account(self, account: int, start: int, duration: int, delay: int) -> tuple[()]:
        return ()

    def call_for(self, tag: int) -> Callable[..., Any]:
        return _call(tag, self.units[tag].bit_length())
