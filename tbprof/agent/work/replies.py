"""A callback's changes that its framework sends later. The user is still waiting, so the callback's unit stays open.

Call all of this untraced, or under PROFILER.
"""

from __future__ import annotations

from tbprof.agent import labels, quiet
from tbprof.agent.work import callbacks, one_at_a_time, queues, routes, unit
from tbprof.agent.work.unit import Unit


class _Unsent:
    count = 0


def _at_end(sender: Unit, unsent: _Unsent) -> None:
    """Only the key of a unit's state."""


class Reply:
    __slots__ = ("_unsent", "sender")

    def __init__(self, sender: Unit) -> None:
        self.sender: Unit | None = sender  # until it is sent
        self._unsent = sender.state(_at_end, _Unsent)
        self._unsent.count += 1

    def note_turn(self) -> None:
        """The framework has got round to it. If the callback had returned, the time since was spent in a queue."""
        sender, now = self.sender, quiet.now()
        if sender is not None and 0 < sender.holds <= self._unsent.count:
            since, queued = sender.let_go
            time = now - since - (sender.queued - queued)
            time -= one_at_a_time.wait_again(sender, since, now, time)
            sender.waited(queues.LOOP, since, now, time)

    @labels.untraced_method
    def sent(self) -> None:
        sender, self.sender = self.sender, None
        if sender is not None:
            self._unsent.count -= 1
            sender.finish()

    __del__ = sent  # the framework has dropped it, as when its session was closed


def expect() -> Reply | None:
    """None, unless one of the program's callbacks is running."""
    sender = unit.current()
    if sender is None or sender.route.unit_kind != routes.CALLBACK or callbacks.is_placeholder(sender):
        return None
    return Reply(sender) if sender.hold() else None
