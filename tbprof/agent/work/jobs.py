"""A job for a pool of threads: it waits for one of them, and then works for the unit that gave it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from tbprof.agent import labels, quiet
from tbprof.agent.patching import hide_frame
from tbprof.agent.work import slots, unit
from tbprof.agent.work.holders import Holder
from tbprof.agent.work.queues import Queue

T = TypeVar("T")

# On a pool's thread no frame tells who gave the job. Where statements are counted, this finds the line that did.
find_asker: Callable[[], Any] | None = None
asker_by_thread: dict[int, Any] = {}  # not in a context variable, as a job may bring a context of its own


class Job:
    """Make it, untraced, on the thread that submits it. A pool whose size is not known has a size of 0."""

    __slots__ = ("_asker", "_pool", "_ticket", "unit")

    def __init__(self, pool: object, size: int, queue: Queue) -> None:
        self.unit = unit.current()
        self._asker = find_asker() if find_asker and self.unit else None
        self._pool = id(pool)
        self._ticket = slots.ask(self._pool, size, queue) if size else None

    @labels.untraced_method
    def begin(self) -> unit.Entry | None:
        owner = self.unit if self.unit is not None and self.unit.in_flight else None
        if self._ticket is not None:
            slots.got(self._ticket, id(self), Holder(quiet.thread_ident(), owner))
        asker_by_thread[quiet.thread_ident()] = self._asker
        if owner is None:
            return None
        owner.job_thread = quiet.thread_ident()
        return owner.enter()

    @labels.untraced_method
    def end(self, entry: unit.Entry | None) -> None:
        if self._ticket is not None:
            slots.release(self._pool, id(self))
        asker_by_thread.pop(quiet.thread_ident(), None)
        if entry is not None and self.unit is not None:
            unit.leave(entry)
            if self.unit.job_thread == quiet.thread_ident():
                self.unit.job_thread = 0

    def shown(self, function: Callable[..., T]) -> Callable[..., T]:
        return self.unit.route.visibly(function) if self.unit is not None and labels.name_frames else function

    def run(self, function: Callable[..., T], /, *args: Any, **keywords: Any) -> T:
        entry = self.begin()
        try:
            return (self.shown(function) if entry else function)(*args, **keywords)
        except BaseException:
            hide_frame()
            raise
        finally:
            self.end(entry)
