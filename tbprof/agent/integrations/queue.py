"""Workers that a queue.Queue feeds: a worker works for the unit that put its item there, until it asks for another.

A thread that has entered a unit of its own keeps it. A LifoQueue is left alone, as it holds connections and not jobs.
"""

from __future__ import annotations

from collections import deque
from functools import partial
from typing import Any

from tbprof.agent import patching, quiet
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces
from tbprof.agent.work import handoff, unit
from tbprof.agent.work.unit import Unit

INTEGRATION = Integration("queue", tested="of Python 3.10 to 3.15")

Key = tuple[int, int]  # the ids of a queue and of an item in it: neither is kept alive, or asked for its hash

_senders: dict[Key, deque[Unit]] = {}
_id = partial(id)


def _note_sender(key: Key, sender: Unit) -> None:
    _senders.setdefault(key, deque()).append(sender)
    sender.state(_withdraw, set).add(key)


def _take_sender(key: Key) -> Unit | None:
    waiting = _senders.get(key)
    try:
        sender = waiting.popleft() if waiting else None
    except IndexError:  # another worker got the same item at the same time
        return None
    if sender is not None and not waiting:
        _senders.pop(key, None)
        if sender.in_flight:
            sender.state(_withdraw, set).discard(key)
    return sender


def _withdraw(sender: Unit, keys: set[Key]) -> None:
    for key in list(keys):
        others = deque(other for other in list(_senders.pop(key, ())) if other is not sender)
        if others:
            _senders[key] = others


@INTEGRATION.on_import("queue")
def _queues(module: Any) -> None:
    if module.Queue.__module__ != "queue":  # gevent had put its own there before the agent came
        return
    original_put, original_get, stack = module.Queue.put, module.Queue.get, module.LifoQueue

    @replaces(module.Queue, "put")
    def put(self: Any, item: Any, *args: Any, **keywords: Any) -> Any:
        sender = unit.current()
        if sender is not None and sender.has_account and not quiet.is_instance(self, stack):
            INTEGRATION.ask(_note_sender, (_id(self), _id(item)), sender)
        return original_put(self, item, *args, **keywords)

    @replaces(module.Queue, "get")
    def get(self: Any, *args: Any, **keywords: Any) -> Any:
        if quiet.is_instance(self, stack):
            return original_get(self, *args, **keywords)
        running = unit.current()
        is_worker = running is None or running is handoff.lent_to()
        # A worker's wait for the next job is nobody's.
        entry = unit.IDLE.enter() if is_worker and running is not None else None
        try:
            item = original_get(self, *args, **keywords)
        finally:
            if entry is not None:
                unit.leave(entry)
        key = _id(self), _id(item)
        sender = INTEGRATION.ask(_take_sender, key) if key in _senders else None
        if is_worker and sender is not None:
            handoff.lend(sender)
        return item

    def hook_taking(owner: Any) -> None:
        """For a worker that began to wait before the session did, in a `get` that is not ours."""
        original = owner._get

        @replaces(owner, "_get")
        def take(self: Any) -> Any:
            item = original(self)
            key, outer = (_id(self), _id(item)), quiet.get_frame(1).f_back
            is_unseen = key in _senders and (outer is None or outer.f_code is not get.__code__)
            if is_unseen and unit.current() is None and (sender := INTEGRATION.ask(_take_sender, key)):
                handoff.lend(sender)
            return item

    if patching.is_late():
        hook_taking(module.Queue)
        hook_taking(module.PriorityQueue)
