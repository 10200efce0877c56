"""What those who hold a lock, a pooled thread or a connection are doing, while others wait for it.

A holder's stack is read when somebody begins to wait, and a few times a second. So this needs no tracing, and costs
nothing while nobody waits.
"""

from __future__ import annotations

from _weakref import ref
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from tbprof.agent import journal, native, quiet, threads
from tbprof.agent.work import unit
from tbprof.agent.work.queues import Queue, compiled
from tbprof.agent.work.unit import Unit

Stack = tuple[tuple[str, str, int, int], ...]  # each frame's path, name, first line and line, the outermost first

_PACKAGE = native.__file__.removesuffix("agent/native.py")
_MOST_STACKS = 2000
_LONGEST_DELAY = 2_000_000_000  # of a row that waits for its holder to let go
_NO_STACK = -1

# Each gives the running task or greenlet, or None if there is none of its kind.
runner_finders: list[Callable[[], Any]] = []

_pending: deque[tuple[int, Queue, Unit, Holder, Stack, int]] = deque()
_by_route: deque[tuple[Queue, str, str, int]] = deque()
_stack_numbers: dict[Stack, int] = {}


class Holder:
    """One who holds something. It keeps nothing of the program's alive."""

    __slots__ = ("in_job", "last_stack", "role", "runner", "seen", "thread", "unit")

    def __init__(self, thread: int, owner: Unit | None = None, runner: Any = None) -> None:
        self.thread, self.unit = thread, owner
        self.runner = None if runner is None else ref(runner)
        # One job of a pool can take a connection that the unit's next job, on another thread, goes on with.
        self.in_job = owner is not None and owner.job_thread == thread
        self.role = ""
        self.seen = False
        self.last_stack: Stack | None = None  # as it let go, which tells which of its functions did the holding

    def is_beside(self, other: Holder) -> bool:
        """Whether the two are different threads or tasks of one unit."""
        return self.unit is other.unit and (self.thread, self.runner) != (other.thread, other.runner)

    def stack(self) -> Stack:
        self.seen = True
        runner: Any = self.runner and self.runner()
        where: Any
        if self.runner is None:
            where = self.unit.job_thread if self.in_job and self.unit else self.thread
        elif hasattr(runner, "get_coro"):
            coroutine = runner.get_coro()
            where = self.thread if getattr(coroutine, "cr_running", False) else coroutine
        else:
            where = runner and (runner.gr_frame or self.thread)
        return compiled.stack_of(where)  # type: ignore[no-any-return]

    def let_go(self) -> None:
        """Call on the thread that releases."""
        if self.seen:
            self.unit, self.role = self.unit or unit.current(), threads.identity()[1]
            self.last_stack = compiled.stack_of(quiet.thread_ident())


def running() -> Holder:
    for find in runner_finders:
        if (runner := find()) is not None:
            return Holder(quiet.thread_ident(), unit.current(), runner)
    return Holder(quiet.thread_ident(), unit.current())


def blame(queue: Queue, waiter: Unit, time: int, seen: Sequence[tuple[Holder, Stack]]) -> None:
    """Share a wait among what was seen of the holders."""
    now = quiet.now()
    for holder, stack in seen:
        _pending.append((now, queue, waiter, holder, stack, time // len(seen)))


def blame_route(queue: Queue, waiter: str, holder: str, time: int) -> None:
    """For what a unit holds from its beginning to its end, so that all of its route's work is to blame."""
    _by_route.append((queue, waiter, holder, time))


def without_our_frames(stack: Stack) -> Stack:
    return tuple(frame for frame in stack if not frame[0].startswith(_PACKAGE))


def number_of(stack: Stack | None) -> int:
    """In the recording, which gets each stack once."""
    if stack and stack not in _stack_numbers and len(_stack_numbers) < _MOST_STACKS:
        _stack_numbers[stack] = len(_stack_numbers)
        journal.add("holder_stack", rows=without_our_frames(stack))
    return _stack_numbers.get(stack or (), _NO_STACK)


def drain(*, last: bool) -> None:
    """For the heartbeat, and the end."""
    now, sums = quiet.now(), dict[tuple[object, ...], int]()
    for _ in range(len(_pending)):
        moment, queue, waiter, holder, stack, time = row = _pending.popleft()
        if holder.last_stack is None and now - moment < _LONGEST_DELAY and not last:
            _pending.append(row)
            continue
        route = holder.unit.route.route if holder.unit else ""
        stacks = number_of(stack), number_of(holder.last_stack)
        key = (queue.describe(), waiter.route.route, route, holder.role, *stacks)
        sums[key] = sums.get(key, 0) + time
    for _ in range(len(_by_route)):
        queue, waiting_route, route, time = _by_route.popleft()
        key = (queue.describe(), waiting_route, route, "", _NO_STACK, _NO_STACK)
        sums[key] = sums.get(key, 0) + time
    if sums:
        journal.add("holders", rows=[(*key, time) for key, time in sums.items()])


def forget() -> None:
    _pending.clear()
    _by_route.clear()
    _stack_numbers.clear()
