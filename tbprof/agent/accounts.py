"""Where each unit of work's time goes. The C recorder keeps these accounts. In modes that do not use it, one is a tag.

An account is a label: give it to `labels.enter` wherever the unit's work runs, on any thread. Call the functions
through the module, as the engine supplies them.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

# What `end` returns, in nanoseconds. Work, wait and cost add up to the latency. The last two are parts of the others.
SPLIT = ("work", "wait", "cost", "gil", "gc")

# begin(tag) -> account
begin: Callable[[int], object] = int
# rename(account, tag) -> account. The calls that this thread is making for the unit move to the new tag.
rename: Callable[[object, int], object] = lambda account, tag: tag  # noqa: E731
# note_queue(account, began_ago, ended_ago): whatever the unit was waiting in then, it was waiting for a queue.
note_queue: Callable[[object, int, int], None] = lambda account, began_ago, ended_ago: None  # noqa: E731
# end(account, start, duration, delay) -> the SPLIT, or nothing. The delay came before the account began, and is a wait.
# Work that outlives the unit loses its label.
end: Callable[[object, int, int, int], tuple[int, ...]] = lambda account, start, duration, delay: ()  # noqa: E731


def keep_with(tracer: Any) -> None:
    global begin, rename, note_queue, end
    note_queue = partial(tracer.note_queue)
    begin, rename, end = partial(tracer.begin_account), partial(tracer.rename_account), partial(tracer.end_account)
