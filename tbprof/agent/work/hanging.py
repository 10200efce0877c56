"""Records the units that have been running for long, with their stacks. A unit's own row comes only at its end."""

from __future__ import annotations

import gc
import os
import sys
from _weakref import ref
from collections.abc import Iterator
from contextvars import Context
from types import CoroutineType, GeneratorType
from typing import Any

from tbprof.agent import journal, quiet
from tbprof.agent.work import holders, unit, urls
from tbprof.agent.work.holders import Stack
from tbprof.agent.work.queues import compiled
from tbprof.agent.work.unit import Unit
from tbprof.recording.writer import LONG_LIVED

_LONG_NANOSECONDS = 2 * 10**9
_MOST_ROUTES = 20
_STANDARD_LIBRARY = os.path.dirname(os.__file__)

# For each unit: when to search the loop's tasks again, which takes 20 ms for 20,000, and the unit's among them.
_tasks: dict[Unit, tuple[int, list[ref[Any]]]] = {}
_wrote_rows = False


def _loop_of(coroutine: Any) -> Any:
    """That of the future which it awaits."""
    awaited = coroutine
    while isinstance(awaited, CoroutineType | GeneratorType):
        awaited = awaited.cr_await if isinstance(awaited, CoroutineType) else awaited.gi_yieldfrom
    asyncio = sys.modules.get("asyncio")
    futures = (each for each in gc.get_referents(awaited) if asyncio and isinstance(each, asyncio.Future))
    return next((future.get_loop() for future in futures), None)


def _tasks_of(hung: Unit, loop: Any) -> list[ref[Any]]:
    """A task has a copy of the context that it was made in. Before Python 3.12, only the collector can show it."""
    return [
        ref(task)
        for task in sys.modules["asyncio"].all_tasks(loop)
        if any(type(part) is Context and unit.of_context(part) is hung for part in gc.get_referents(task))
    ]


def _stacks_of_tasks(hung: Unit, coroutine: Any, now: int) -> Iterator[Stack]:
    due, tasks = _tasks.get(hung, (0, []))
    if now >= due and (loop := _loop_of(coroutine)):
        _tasks[hung] = _, tasks = 2 * now - hung.start, _tasks_of(hung, loop)
    return (compiled.stack_of(task.get_coro()) for reference in tasks if (task := reference()))


def _has_application_code(stack: Stack) -> bool:
    return any("-packages" not in path and not path.startswith((_STANDARD_LIBRARY, "<")) for path, *_ in stack)


def _stack(hung: Unit, contexts: dict[int, Context], now: int) -> Stack:
    """Where it has several, the one that the others are likeliest to be waiting for."""
    threads = [ident for ident, context in contexts.items() if unit.of_context(context) is hung]
    stacks: list[Stack] = list(map(compiled.stack_of, threads))  # the newest thread first
    suspended: Any = hung.suspended and hung.suspended()
    if isinstance(suspended, CoroutineType):
        stacks += sorted(_stacks_of_tasks(hung, suspended, now), key=len, reverse=True)
        stacks.append(compiled.stack_of(suspended))
    elif suspended is not None and suspended.gr_frame is not None:  # a greenlet
        stacks.append(compiled.stack_of(suspended.gr_frame))
    stacks = list(map(holders.without_our_frames, stacks))
    return next(filter(_has_application_code, stacks), stacks[0] if stacks else ())


def look() -> None:
    """At the end of each step. The record holds until the next one, so an empty one says that all have ended."""
    global _wrote_rows
    now = quiet.now()
    by_route: dict[str, list[Unit]] = {}
    for each in unit.in_flight():
        if now - each.begun >= _LONG_NANOSECONDS and not each.flags & LONG_LIVED:
            by_route.setdefault(each.route.route, []).append(each)
    oldest = [units[0] for units in by_route.values()][:_MOST_ROUTES]
    for ended in _tasks.keys() - oldest:
        del _tasks[ended]
    contexts = compiled.thread_contexts() if oldest else {}
    rows = []
    for hung, units in zip(oldest, by_route.values(), strict=False):
        stack = holders.number_of(_stack(hung, contexts, now))
        rows.append((hung.route.route, hung.role, len(units), hung.start, stack))
        urls.write_running(hung)
    if rows or _wrote_rows:
        journal.add("hanging", rows=rows, time=now)
    _wrote_rows = bool(rows)


def forget() -> None:
    _tasks.clear()
