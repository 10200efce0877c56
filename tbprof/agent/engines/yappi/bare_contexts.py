"""Lends yappi's contexts to threads, and reads them out at the end, through its private interface.

yappi keeps a table of all functions for each context, and by default a context for each thread that ever ran. Here a
thread borrows a context from the pool of its role, so memory follows the number of threads alive at one time.
"""

from __future__ import annotations

import sys
from _thread import _local
from _weakref import ref
from collections.abc import Callable
from functools import partial
from itertools import count
from types import FrameType
from typing import Any

from tbprof.agent import labels, threads
from tbprof.agent.atomic import in_one_go

_CLOCKS = {"wall": 0, "cpu": 1}
_GREENLET_BACKEND = 1
_FIRST_CONTEXT = 1 << 30  # clear of the numbers that yappi gives out by itself
_unhook = partial(sys.setprofile, None)


def unfinished_marker() -> FrameType:
    """Shown to yappi as a callee of each call that is still running, which the call's edge to it then counts."""
    return sys._getframe()


class _Lease:
    """Dies with its thread's locals."""


class Contexts:
    def __init__(self, yappi: Any, clock: str) -> None:
        self._yappi = yappi
        self._clock = clock
        self.running = False
        self._send = partial(yappi._profile_event)
        # Kept for good. Before Python 3.12 a collection can come between fetching a hook and calling it, and a
        # finalizer's event would then replace the hook and free it.
        self._hook_this_thread = partial(sys.setprofile, self._first_event)
        yappi.set_clock_type(_CLOCKS[clock])
        # All this backend does is stop a context's cpu clock while another one has its thread.
        yappi.set_context_backend(_GREENLET_BACKEND)
        self._reset()

    def _reset(self) -> None:
        self.roles: dict[int, str] = {}
        self._numbers = count(_FIRST_CONTEXT)
        self._leases: dict[ref[_Lease], int] = {}
        self._ended: dict[str, list[ref[_Lease]]] = {}
        self._greenlets: dict[int, tuple[int, ref[Any]]] = {}
        borrow = self._borrow

        class Thread(_local):
            context: int
            lease: _Lease
            spare: list[int]

            def __init__(self) -> None:
                borrow(self)

        # Callbacks must be C callables: Python ones are slow, and swallow the KeyboardInterrupt of a Ctrl-C.
        self._thread = Thread()
        self._yappi.set_context_id_callback(partial(getattr, self._thread, "context"))

    def _fresh(self, role: str) -> int:
        context = next(self._numbers)
        self.roles[context] = role
        return context

    def _borrow(self, thread: Any) -> None:
        """Runs at a thread's first event, inside the profile hook, so none of this is profiled."""
        role = threads.current_role()
        ended = self._ended.setdefault(role, [])
        try:
            thread.context = self._leases.pop(ended.pop())
        except IndexError:
            thread.context = self._fresh(role)
        thread.spare = []
        thread.lease = _Lease()
        # Returned by a C callable too: Python code in the dying thread would borrow a context again.
        self._leases[ref(thread.lease, ended.append)] = thread.context
        # A context remembers its thread, and yappi prints "Internal Error. [15]" at each event from another.
        if self.running:
            in_one_go(_unhook, partial(self._send, sys._getframe(), "none", None))
        # Another thread may have finished the profile meanwhile, which takes every context over. On the usual path no
        # call follows this check.
        if not self.running:
            thread.context = self._fresh(role)

    def set_default_tag(self, tag: int) -> None:
        read = labels.variable.get
        self._yappi.set_tag_callback(read if tag == labels.BASE else partial(read, tag))

    def start(self) -> None:
        self.running = True
        self._yappi.start(True, True)

    def stop(self) -> None:
        self.running = False
        self._yappi.stop()

    def restart(self) -> None:
        """Safe only while the process has one thread."""
        self.stop()
        self._yappi.clear_stats()
        self._reset()
        self.start()

    def adopt_thread(self) -> None:
        if self.running:
            in_one_go(self._hook_this_thread)

    def _first_event(self, frame: FrameType, event: str, argument: object) -> None:
        _ = self._thread.context  # borrowing runs Python, so it cannot be part of the step below
        in_one_go(partial(self._send, frame, event, argument) if self.running else _unhook)

    def switch_greenlet(self, origin: Any, target: Any) -> None:
        thread = self._thread
        if origin.dead:
            thread.spare.append(thread.context)
        else:
            self._greenlets[id(origin)] = (thread.context, ref(origin))
        context, owner = self._greenlets.pop(id(target), (0, None))
        if owner is None or owner() is not target:
            context = thread.spare.pop() if thread.spare else self._fresh(self.roles[thread.context])
        thread.context = context

    def _deepest_stack(self) -> int:
        frames: list[FrameType | None] = [*sys._current_frames().values()]
        frames += [getattr(owner(), "gr_frame", None) for _, owner in list(self._greenlets.values())]
        # Each Python frame may have been called by a builtin.
        return 2 * max(len(labels.running_code(frame)) for frame in frames) + 16

    def read(self) -> tuple[list[tuple[Any, ...]], float]:
        """Stop, end the calls that are still running, and return yappi's rows with the nanoseconds in its time unit."""
        yappi, marker, rows = self._yappi, unfinished_marker(), list[tuple[Any, ...]]()
        event = partial(yappi._profile_event, marker)
        end_one_call = [partial(event, name, None) for name in ("call", "return", "return")]
        depth = self._deepest_stack()

        def unwind(context: int) -> list[Callable[[], object]]:
            select = partial(setattr, self._thread, "context", context)
            return [select, _unhook, *end_one_call * depth]

        mine = self._thread.context
        steps = unwind(mine)
        unit = 1e9
        if self._clock == "cpu":
            # This thread cannot read another's cpu clock. Scripted timings make those calls end after no time at
            # all, and make yappi report raw ticks.
            steps.append(partial(yappi._set_test_timings, {}))
            unit = float(yappi.get_clock_info()["resolution"].removesuffix("ns"))
        returned = {self._leases.get(lease) for ended in list(self._ended.values()) for lease in list(ended)}
        for context in set(self.roles) - returned - {mine}:
            steps += unwind(context)
        steps += [yappi.stop, partial(yappi.enum_func_stats, rows.append, {})]
        # A thread caught starting can switch yappi on again. It must not find the contexts that were just rebound.
        steps.append(partial(yappi.set_context_id_callback, None))

        self.running = False
        in_one_go(*steps)
        return rows, unit
