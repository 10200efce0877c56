"""Hooks a library's methods that take and give back one of a limited number of things."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from tbprof.agent import labels
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import hide_frame, is_async, replace_function
from tbprof.agent.work import queues, slots
from tbprof.agent.work.queues import Queue

ASYNC_LOCK = Queue(queues.LOCK, "an async lock")
SEMAPHORE = Queue(queues.LOCK, "a semaphore", "slot")


class Limit(NamedTuple):
    integration: Integration
    queue: Queue
    # The id of the pool or lock that a method's `self` stands for, and how many it has. None if there is no limit.
    measure: Callable[[Any], tuple[int, int] | None]

    def _ask(self, instance: Any) -> slots.Ticket | None:
        try:
            measured = self.measure(instance)
        except (AttributeError, TypeError) as error:
            self.integration.stand_down(error)
            return None
        return slots.ask(*measured, self.queue) if measured else None

    def hook_acquire(self, owner: type, name: str, key_of: Callable[[Any, Any], Hashable] | None = None) -> None:
        """`key_of(self, result)` tells one slot from another, where the taker need not be the one who gives it back."""
        original, ask = getattr(owner, name), labels.untraced(self._ask)

        @labels.untraced
        def answered(ticket: slots.Ticket, instance: Any, result: Any) -> None:
            if result is False:
                slots.give_up(ticket)
            else:
                slots.got(ticket, key_of and self.integration.ask(key_of, instance, result))

        def acquire(instance: Any, /, *args: Any, **keywords: Any) -> Any:
            ticket = ask(instance)
            try:
                result = original(instance, *args, **keywords)
            except BaseException:
                if ticket:
                    slots.give_up(ticket)
                hide_frame()
                raise
            if ticket:
                answered(ticket, instance, result)
            return result

        async def acquire_async(instance: Any, /, *args: Any, **keywords: Any) -> Any:
            ticket = ask(instance)
            try:
                result = await original(instance, *args, **keywords)
            except BaseException:
                if ticket:
                    slots.give_up(ticket)
                hide_frame()
                raise
            if ticket:
                answered(ticket, instance, result)
            return result

        replace_function(owner, name, acquire_async if is_async(original) else acquire)

    def hook_release(self, owner: type, name: str, releases: Callable[..., None] | None = None) -> None:
        """`releases`, given the method's arguments, calls `slots.release`. By default that is for `self` alone."""
        original = getattr(owner, name)

        @labels.untraced
        def note(instance: Any, args: tuple[Any, ...]) -> None:
            if releases:
                self.integration.ask(releases, instance, *args)
            else:
                slots.release(id(instance))

        def release(instance: Any, /, *args: Any, **keywords: Any) -> Any:
            note(instance, args)
            try:
                return original(instance, *args, **keywords)
            except BaseException:
                hide_frame()
                raise

        async def release_async(instance: Any, /, *args: Any, **keywords: Any) -> Any:
            note(instance, args)
            try:
                return await original(instance, *args, **keywords)
            except BaseException:
                hide_frame()
                raise

        replace_function(owner, name, release_async if is_async(original) else release)


def measure_lock(lock: object) -> tuple[int, int]:
    return id(lock), 1


def measure_semaphore(semaphore: Any) -> tuple[int, int] | None:
    """A semaphore knows only how many are free. One that has none, free or held, is a signal."""
    followed = slots.followed.get(id(semaphore))
    size = semaphore._value + (followed.count if followed else 0)
    # A slot that is on its way from one holder to the next is neither.
    size = max(size, followed.size) if followed and followed.freed_at else size
    return (id(semaphore), size) if size else None
