"""Times garbage collections for the timeline.

The callback is made of C parts alone. In a Python one, the handler of a signal that came during the collection would
run inside the callback, where its KeyboardInterrupt or SystemExit is printed and dropped.
"""

from __future__ import annotations

import gc
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from tbprof.agent import journal, quiet

SHORTEST_KEPT = 100_000  # nanoseconds; young collections come by the thousand

_stamps: deque[Any] = deque()
_began = 0
_totals: list[dict[str, int]] = []


def _stamping(*readings: Callable[[], object]) -> property:
    rows = zip(*(iter(reading, None) for reading in readings), strict=True)
    return property(partial(next, map(_stamps.append, rows)))


class _Phases:
    start = _stamping(quiet.now)
    stop = _stamping(quiet.now, quiet.thread_id, gc.get_stats)


def watch() -> None:
    forget()
    gc.callbacks.append(partial(getattr, _Phases()))


def forget() -> None:
    global _totals
    _stamps.clear()
    _totals = gc.get_stats()


def drain() -> None:
    global _began, _totals
    for _ in range(len(_stamps)):
        moment, *ending = _stamps.popleft()
        if not ending:
            _began = moment
            continue
        thread, totals = ending
        if _began and moment - _began >= SHORTEST_KEPT:
            for generation, (old, new) in enumerate(zip(_totals, totals, strict=True)):
                if new["collections"] > old["collections"]:
                    freed = new["collected"] - old["collected"]
                    journal.add_event(
                        ("gc", f"generation {generation}", thread, _began, moment - _began, "", freed, "")
                    )
        _totals = totals
