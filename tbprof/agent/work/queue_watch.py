"""Turns the watching of queues on and off, and writes what it has seen."""

from __future__ import annotations

import _socket

from tbprof.agent import labels
from tbprof.agent.work import arrivals, holders, inflow, locks, one_at_a_time, queues, slots, unit
from tbprof.agent.work.queues import compiled

_overflows = arrivals.Overflows()


def _late_turn(waiter: unit.Unit, ready: int, began: int) -> None:
    # While one of a unit's tasks has the loop, the others are not waiting in a queue.
    start = max(ready, waiter.busy_until)
    waiter.waited(queues.LOOP, start, began, began - start)


def start() -> None:
    arrivals.watch_library(_socket.socket)
    compiled.watch_connections(True)
    compiled.watch_turns(unit.variable, labels.untraced(_late_turn))
    locks.watch()


def stop() -> None:
    compiled.watch_connections(False)
    compiled.watch_turns(unit.variable, None)
    compiled.ignore_locks()


def drain(*, last: bool) -> None:
    """For the heartbeat, and the end."""
    slots.on_beat()
    holders.drain(last=last)
    _overflows.look()


def forget() -> None:
    """For a forked child, whose file must describe everything anew."""
    global _overflows
    _overflows = arrivals.Overflows()
    slots.followed.clear()
    holders.forget()
    inflow.forget()
    one_at_a_time.forget()
    queues.forget()
