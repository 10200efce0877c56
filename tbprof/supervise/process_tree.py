"""The server's descendants: who they are, what they used, and that none outlives the run."""

import contextlib
import ctypes
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import psutil

from tbprof.model import NANOSECONDS

_PR_SET_CHILD_SUBREAPER = 36
_INIT = 1
# The most times that one look lists all processes. On a busy machine, two listings may never agree.
_MOST_LISTINGS = 5

# Children of tbprof that are not orphans of a server: servers themselves, and tbprof's helpers.
helpers_and_servers: set[int] = set()
# `look` holds it too, so that it never sees a child that has started but is not yet in that set.
_lock = threading.Lock()


def start_child(argv: list[str], **options: Any) -> subprocess.Popen[bytes]:
    """`subprocess.Popen`, for a child that must not pass for a server's orphan. Call `forget_child` at its end."""
    with _lock:
        child = subprocess.Popen(argv, **options)
        helpers_and_servers.add(child.pid)
    return child


def forget_child(child: subprocess.Popen[bytes]) -> None:
    helpers_and_servers.discard(child.pid)


def adopt_orphans() -> None:
    """On Linux, have daemons that leave the server's tree become tbprof's children, where they can still be found."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


class Entry(NamedTuple):
    pid: int
    parent: int  # its parent when we first saw it
    born: float  # its start time, which tells it from a later process with the same pid
    cpu: int = 0  # nanoseconds
    memory: int = 0  # the most resident bytes that we have seen
    command: str = ""


def environment_of(pid: int) -> dict[str, str]:
    """As it was when the process started. Empty if that cannot be read."""
    try:
        return psutil.Process(pid).environ()
    except (psutil.Error, OSError):
        return {}


def group_of(pid: int) -> int | None:
    try:
        return os.getpgid(pid)
    except OSError:
        return None


def session_of(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except OSError:
        return None


class ProcessTree:
    def __init__(
        self,
        root: int,
        *,
        takes_orphans: bool = False,
        marked: Callable[[int], bool] | None = None,
        older: Iterable[int] = (),
    ) -> None:
        """An orphan is a member if it is `marked`, or with `takes_orphans` if tbprof has adopted it.

        The pids that are `older` than the root are never looked at.
        """
        self._older = set(older) - {root}
        self._root = root
        self._takes_orphans, self._marked = takes_orphans, marked
        self._strangers: set[int] | None = None
        self._members: dict[int, psutil.Process] = {}
        self.seen: dict[int, Entry] = {}
        self.exit_statuses: dict[int, int] = {}  # of adopted orphans

    @property
    def cpu(self) -> int:
        """The cpu time of all members at the last look, in nanoseconds."""
        with _lock:
            return sum(entry.cpu for entry in self.seen.values())

    def _is_known(self, process: psutil.Process) -> bool:
        return self._members.get(process.pid) == process or (process.pid == self._root and self._strangers is None)

    def _own_orphans(self, children: dict[int, list[psutil.Process]]) -> Iterator[psutil.Process]:
        for adopter in {os.getpid(), _INIT}:
            takes_all = self._takes_orphans and adopter == os.getpid()
            for orphan in children.get(adopter, ()):
                if orphan.pid in helpers_and_servers or self._is_known(orphan):
                    continue
                if takes_all and session_of(orphan.pid) not in helpers_and_servers:
                    yield orphan
                elif self._marked is not None:
                    # We know our orphans by their environment. An exiting one has none, so check its children too.
                    yield from (each for each in (orphan, *children.get(orphan.pid, ())) if self._marked(each.pid))

    def _find_members(self, pids: set[int]) -> dict[int, psutil.Process]:
        children: dict[int, list[psutil.Process]] = {}
        for pid in pids - (self._older if self._strangers is None else self._strangers):
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                children.setdefault(process.ppid(), []).append(process)
        pending = [process for brood in children.values() for process in brood if self._is_known(process)]
        pending += self._own_orphans(children)
        members = {}
        while pending:
            process = pending.pop()
            members[process.pid] = process
            pending += children.pop(process.pid, ())
        # Later looks skip the processes that were not ours at the first. A newer one is checked each time, as we may
        # have missed it while its parent was dying.
        self._strangers = pids - set(members) if self._strangers is None else self._strangers & pids
        return members

    def _examine(self, pids: set[int]) -> list[int]:
        alive = []
        self._members = self._find_members(pids)
        for pid, process in self._members.items():
            with contextlib.suppress(psutil.Error), process.oneshot():
                if process.status() != psutil.STATUS_ZOMBIE:
                    alive.append(pid)
                elif pid not in helpers_and_servers:
                    self._reap(pid)
                self._remember(process)
        return alive

    def look(self) -> list[int]:
        """Update what is known, and return the members that are alive. Any thread may call this."""
        with _lock:
            earlier = None
            # The last member may fork and exit just after a listing, as a daemon does. So the tree counts as empty
            # only once a second listing holds nothing new.
            for _ in range(_MOST_LISTINGS):
                pids = set(psutil.pids())
                if (alive := self._examine(pids)) or (earlier is not None and pids <= earlier):
                    break
                earlier = pids
        return alive

    def _reap(self, pid: int) -> None:
        with contextlib.suppress(ChildProcessError):
            reaped, status = os.waitpid(pid, os.WNOHANG)
            if reaped:
                self.exit_statuses[pid] = os.waitstatus_to_exitcode(status)

    def _remember(self, process: psutil.Process) -> None:
        earlier = self.seen.setdefault(process.pid, Entry(process.pid, process.ppid(), process.create_time()))
        times = process.cpu_times()
        self.seen[process.pid] = earlier._replace(
            cpu=round((times.user + times.system) * NANOSECONDS),
            memory=max(process.memory_info().rss, earlier.memory),
            command=" ".join(process.cmdline()).strip() or earlier.command,
        )


def send(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)
