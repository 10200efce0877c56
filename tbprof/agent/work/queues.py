"""The queues that a unit can wait in, as a report is to describe them."""

from __future__ import annotations

from functools import cache
from itertools import count

from tbprof.agent import journal, native

compiled = native.load_file("tbprof.agent._queues", native.extension.__file__)

# Who holds the thing that is waited for:
RUNNING_UNITS = "units"  # the units that came through this queue, for as long as they run: workers, a framework's limit
EVENT_LOOP = "loop"  # whatever runs on the loop's thread
GIL = "gil"  # whoever keeps a server's accepting thread from running
POOL = "pool"  # those who have taken one of a pool's threads or connections. `slots` follows them
LOCK = "lock"  # the same, for a lock or a semaphore
START = "start"  # nobody: the process has not yet begun to serve

_numbers = count()
_first_request = 0
_said: set[str] = set()


class Queue:
    """A report says "in the queue for `name`", "`size` `noun`s" and "`setting` sets how many there are".

    Queues that are described alike are one in a report. A size of 0 is worked out from the units that ran at once.
    """

    __slots__ = ("_described_in", "kind", "name", "noun", "number", "setting", "size")

    def __init__(self, kind: str, name: str, noun: str = "", size: int = 0, setting: str = "") -> None:
        self.kind, self.name, self.noun, self.size, self.setting = kind, name, noun, size, setting
        self.number = next(_numbers)
        self._described_in = 0

    def describe(self) -> int:
        """See that the process's file says what this queue is, and return its number there."""
        if self._described_in != journal.serial:
            self._described_in = journal.serial
            fields = {name: getattr(self, name) for name in ("number", "kind", "name", "noun", "size", "setting")}
            journal.add("queue", **fields)
        return self.number


@cache
def sized(queue: Queue, size: int) -> Queue:
    return Queue(queue.kind, queue.name, queue.noun, size, queue.setting)


LOOP = Queue(EVENT_LOOP, "the event loop")


def say_once(topic: str, text: str) -> None:
    if text not in _said:
        _said.add(text)
        journal.note(topic, text)


def say_unseen(reason: str) -> None:
    """Tell the reader why some units begin only when their work does."""
    say_once("arrival", f"Latencies leave the queue out: {reason}.")


def serving_since(now: int) -> int:
    """When this process began its first request. Call it for each one."""
    global _first_request
    _first_request = _first_request or now
    return _first_request


def forget() -> None:
    global _first_request
    _first_request = 0
    _said.clear()
