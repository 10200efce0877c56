"""The grace period: how long a server may take to stop. Time that tbprof causes does not count against it.

The countdown pauses while a process saves its profile. Tracing also slows the shutdown, by at most the time in which
the server was busy. So when the period is up, every process saves, which ends the tracing, and the server gets its busy
time once more.
"""

import time

from tbprof.model import NANOSECONDS
from tbprof.recording import handshake
from tbprof.supervise.process_tree import ProcessTree
from tbprof.terminal import say

# A server is busy if it uses this share of a core. The agent's heartbeat alone uses less.
_BUSY_SHARE = 0.05
_QUIET_SECONDS = 3.0


class Stopwatch:
    """Adds up how long a tree of processes has been busy, and how long idle."""

    def __init__(self, tree: ProcessTree) -> None:
        self._tree = tree
        self._moment, self._cpu = time.monotonic(), tree.cpu
        self.busy = self.idle = 0.0

    def skip(self) -> None:
        self._moment, self._cpu = time.monotonic(), self._tree.cpu

    def advance(self) -> None:
        """Count the time since the last call. Call after `ProcessTree.look`, which updates the cpu times."""
        moment, cpu = self._moment, self._cpu
        self.skip()
        elapsed = self._moment - moment
        if self._cpu - cpu > _BUSY_SHARE * elapsed * NANOSECONDS:
            self.busy += elapsed
        else:
            self.idle += elapsed


class Grace:
    def __init__(self, tree: ProcessTree, recording: str, seconds: float, *, is_slowed: bool) -> None:
        self._tree, self._recording, self._allowed = tree, recording, seconds
        self.seconds = seconds
        self._is_slowed = is_slowed
        # Only these processes can pause the countdown, or a server that keeps starting new ones would never be killed.
        self._members = set(tree.look())
        self._stopwatch = Stopwatch(tree)
        self._saving_since: dict[int, float] = {}
        self._has_spoken = False
        self._named: set[int] = set()
        self.cut_short = False  # profiles were saved while the server was still stopping

    def _is_saving(self, pid: int) -> bool:
        if not handshake.is_saving(self._recording, pid):
            return False
        waited = time.monotonic() - self._saving_since.setdefault(pid, time.monotonic())
        if waited > _QUIET_SECONDS and pid not in self._named:
            # Workers save at the same time, so one message names them all.
            saving = [other for other in self._tree.look() if handshake.is_saving(self._recording, other)]
            self._named.update([pid, *saving])
            others = f", and {len(saving) - 1} more to save theirs" if len(saving) > 1 else ""
            say(f"waiting for process {pid} to save its profile (`kill -9 {pid}` gives it up){others}")
        return True

    def _is_alive(self, pid: int) -> bool:
        self._is_saving(pid)
        return pid in self._tree.look()

    def is_over(self) -> bool:
        """Call a few times a second. Once it is true, every process that could save its profile has."""
        alive, stopwatch = self._tree.look(), self._stopwatch
        if any(self._is_saving(pid) for pid in self._members.intersection(alive)):
            stopwatch.skip()
            return False
        stopwatch.advance()
        if stopwatch.idle > _QUIET_SECONDS and not self._has_spoken:
            self._has_spoken = True
            say(f"waiting up to {self.seconds:g} s for the server to stop (--grace). An open browser tab can delay it.")
        if stopwatch.busy + stopwatch.idle < self._allowed:
            return False
        unsaved = set(handshake.announced(self._recording)).intersection(alive)
        handshake.ask_to_save(self._recording, unsaved, self._is_alive)
        self.cut_short |= bool(unsaved)
        self._tree.look()
        stopwatch.skip()
        if not self._is_slowed:
            return True
        self._is_slowed = False
        self._allowed = stopwatch.idle + 2 * stopwatch.busy
        return False
