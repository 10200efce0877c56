"""Follows something of which there are only so many: a pool's threads or connections, a semaphore, a lock.

Whoever wants one calls `ask`, then `got` or `give_up`, and later `release`. That counts as a wait only if all were held
and one of the holders then let go, or the asker gave up. So opening a connection or starting a thread is no wait, and
nor is a semaphore that one thread uses to signal another.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable
from itertools import chain, islice

from tbprof.agent import labels, quiet
from tbprof.agent.work import holders, queues, unit
from tbprof.agent.work.holders import Holder, Stack
from tbprof.agent.work.queues import Queue
from tbprof.agent.work.unit import Unit

_SHORTEST_WAIT = 200_000  # nanoseconds: about what it takes to wake a thread
_BETWEEN_LOOKS = 5_000_000
_HOLDERS_IN_A_LOOK = 3
_LOOKS_KEPT = 12
_LOOKS_IN_A_BEAT = 20
_FORGOTTEN_AFTER = 10_000_000_000
_MOST_FOLLOWED = 20_000  # one that is freed while it is held stays in the table


class Slots:
    __slots__ = ("asked_at", "count", "freed_at", "freed_by", "holders", "looks", "size")

    def __init__(self, size: int) -> None:
        self.size = size
        self.count = self.asked_at = self.freed_at = 0
        self.holders: dict[Hashable, list[Holder]] = {}
        self.freed_by: Unit | None = None
        self.looks: deque[tuple[int, Holder, Stack]] | None = None

    def all_holders(self) -> list[Holder]:
        return list(chain.from_iterable(list(self.holders.values())))

    def look(self, now: int) -> None:
        """Read the stacks of a few holders, from the one who has held longest to the latest."""
        if self.looks is None:
            self.looks = deque(maxlen=_LOOKS_KEPT)
        elif self.looks and now - self.looks[-1][0] < _BETWEEN_LOOKS:
            return
        each = self.all_holders()
        for holder in each[:: -(-len(each) // _HOLDERS_IN_A_LOOK) or 1]:
            self.looks.append((now, holder, holder.stack()))


class Ticket:
    """One attempt to get a slot."""

    __slots__ = ("queue", "queued_before", "since", "slots", "unit")

    def __init__(self, slots: Slots, queue: Queue) -> None:
        self.slots, self.queue = slots, queue
        self.unit = asker = unit.current()
        self.since = quiet.now()
        self.queued_before = asker.queued if asker else 0
        slots.asked_at = self.since
        if asker and slots.count >= slots.size:
            slots.look(self.since)

    def count_as_wait(self) -> None:
        waiter, slots, now = self.unit, self.slots, quiet.now()
        # Another wait may have fallen inside this one, such as that for the loop to wake the task.
        time = waiter and now - self.since - (waiter.queued - self.queued_before)
        if waiter and time and time >= _SHORTEST_WAIT:
            queue, looks = queues.sized(self.queue, slots.size), list(slots.looks or ())
            waiter.waited(queue, self.since, now, time)
            during = [look for look in looks if look[0] >= self.since - _BETWEEN_LOOKS]
            holders.blame(queue, waiter, time, [look[1:] for look in during or looks])


followed: dict[int, Slots] = {}  # by the id of the pool or the lock


def slots_of(identity: int, size: int) -> Slots:
    slots = followed.get(identity)
    if slots is None:
        if len(followed) >= _MOST_FOLLOWED:
            followed.clear()
        slots = followed.setdefault(identity, Slots(size))
    slots.size = size
    return slots


def ask(identity: int, size: int, queue: Queue) -> Ticket:
    return Ticket(slots_of(identity, size), queue)


def hold(slots: Slots, key: Hashable, holder: Holder) -> None:
    if slots.count >= slots.size and slots.holders:  # one was given back in a way that we do not see
        _take_holder(slots, next(iter(list(slots.holders)), None))
    slots.holders.setdefault(key, []).append(holder)
    slots.count += 1


def got(ticket: Ticket, key: Hashable = None, holder: Holder | None = None) -> None:
    """`key` is what `release` will know the slot by. Without one, it goes by the thread or task that holds it."""
    slots, holder = ticket.slots, holder or holders.running()
    # A unit whose own other tasks hold slots is getting on with its work.
    waited = slots.freed_at > ticket.since and slots.freed_by is not ticket.unit
    if waited and not any(map(holder.is_beside, slots.all_holders())):
        ticket.count_as_wait()
    hold(slots, (holder.thread, holder.runner) if key is None else key, holder)


@labels.untraced
def give_up(ticket: Ticket) -> None:
    if ticket.slots.count >= ticket.slots.size:
        ticket.count_as_wait()


def _take_holder(slots: Slots, key: Hashable) -> Holder | None:
    try:
        holder = slots.holders[key].pop()
        if not slots.holders[key]:
            del slots.holders[key]
    except LookupError:
        return None
    slots.count -= 1
    return holder


def release(identity: int, key: Hashable = None) -> None:
    slots = followed.get(identity)
    if slots is None or not slots.count:
        return
    if key is None:
        releaser = holders.running()
        key = (releaser.thread, releaser.runner)
    was_full = slots.count >= slots.size
    holder = _take_holder(slots, key)
    if holder is None:
        _take_holder(slots, next(iter(list(slots.holders)), None))
        return
    holder.let_go()
    if was_full:
        slots.freed_at, slots.freed_by = quiet.now(), holder.unit


def on_beat() -> None:
    """Look at the holders of whatever is full, and forget what nobody holds or has lately asked for."""
    now, each = quiet.now(), list(followed.items())
    for slots in islice((s for _, s in each if s.count >= s.size), _LOOKS_IN_A_BEAT):
        slots.look(now)
    for identity, slots in each:
        if not slots.count and now - max(slots.asked_at, slots.freed_at) > _FORGOTTEN_AFTER:
            followed.pop(identity, None)
