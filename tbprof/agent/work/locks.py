"""Waits for threading's Lock and RLock. The C extension calls these only when a lock is wanted while it is held."""

from __future__ import annotations

import _thread
from types import FrameType

from tbprof.agent import labels, quiet
from tbprof.agent.work import queues, slots, unit
from tbprof.agent.work.holders import Holder
from tbprof.agent.work.queues import Queue, compiled

_ANY_LOCK = Queue(queues.LOCK, "a lock")
_LOGGING = Queue(queues.LOCK, "the lock of a logging handler")
_THE_ONE = 0  # the key of a lock's only slot


def _queue_asked_from(frame: FrameType | None) -> Queue | None:
    """None where the standard library uses a lock to build something else: an event, a queue, a join, an import."""
    module = frame and frame.f_globals.get("__name__")
    if frame and module == "threading" and frame.f_code.co_name == "__enter__":  # that of a Condition
        module = frame.f_back and frame.f_back.f_globals.get("__name__")
    if module in ("threading", "queue", "concurrent.futures._base", "importlib._bootstrap", "_frozen_importlib"):
        return None
    return _LOGGING if module == "logging" else _ANY_LOCK


def _before_wait(lock: int, holding_thread: int) -> slots.Ticket | None:
    queue = _queue_asked_from(quiet.get_frame().f_back)
    if queue is None:
        return None
    followed = slots.slots_of(lock, 1)
    if holding_thread and not any(holder.thread == holding_thread for holder in followed.all_holders()):
        slots.hold(followed, _THE_ONE, Holder(holding_thread))
    return slots.Ticket(followed, queue)


def _after_wait(ticket: slots.Ticket, got_it: bool) -> None:
    if got_it:
        # The holder may have let go and not yet have said so. Either way, this thread has waited for it.
        if ticket.unit is not None and ticket.slots.freed_by is not ticket.unit:
            ticket.count_as_wait()
        slots.hold(ticket.slots, _THE_ONE, Holder(quiet.thread_ident(), unit.current()))
    else:
        slots.give_up(ticket)


def _after_release(lock: int) -> None:
    followed = slots.followed.get(lock)
    if followed and any(holder.thread == quiet.thread_ident() for holder in followed.all_holders()):
        slots.release(lock, _THE_ONE)


def watch() -> None:
    listeners = labels.untraced(_before_wait), labels.untraced(_after_wait), labels.untraced(_after_release)
    compiled.watch_locks(_thread.LockType, _thread.RLock, *listeners)
