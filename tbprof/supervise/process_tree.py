"""The server's descendants: who they are, what they used, and that none outlives the run."""

import contextlib
import ctypes
import os
import sys

from tbprof.supervise import process_table
from tbprof.supervise.process_table import Entry

_PR_SET_CHILD_SUBREAPER = 36

# Children of tbprof that are not orphans of a server: servers themselves, and tbprof's helpers.
helpers_and_servers: set[int] = set()


def adopt_orphans() -> None:
    """On Linux, have daemons that leave the server's tree become tbprof's children, where they can still be found."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


class ProcessTree:
    def __init__(self, server: int, *, takes_orphans: bool) -> None:
        self._server = server
        self._takes_orphans = takes_orphans
        self._strangers: set[int] = set()
        self._looked = False
        self.seen: dict[int, Entry] = {}

    def _is_root(self, entry: Entry) -> bool:
        if entry.pid in self.seen:
            return self.seen[entry.pid].born == entry.born
        if entry.pid == self._server:
            return not self._looked
        return self._takes_orphans and entry.parent == os.getpid() and entry.pid not in helpers_and_servers

    def look(self) -> list[int]:
        """Update what is known, and return the members that are alive."""
        table = process_table.from_proc(self._strangers) if process_table.HAS_PROC else process_table.from_ps()
        children: dict[int, list[Entry]] = {}
        for entry in table.values():
            children.setdefault(entry.parent, []).append(entry)
        members: dict[int, Entry] = {}
        pending = [entry for entry in table.values() if self._is_root(entry)]
        while pending:
            entry = pending.pop()
            if members.setdefault(entry.pid, entry) is entry:
                pending += children.pop(entry.pid, ())
        if not self._looked:
            # Only those older than the run are surely not ours: a later one may have been seen as its parent died.
            self._strangers = set(table) - set(members)
        self._looked = True

        for entry in members.values():
            self._remember(entry)
            if entry.zombie and entry.parent == os.getpid() and entry.pid not in helpers_and_servers:
                with contextlib.suppress(OSError):
                    os.waitpid(entry.pid, os.WNOHANG)
        return [entry.pid for entry in members.values() if not entry.zombie]

    def _remember(self, entry: Entry) -> None:
        entry = process_table.with_details(entry)
        earlier = self.seen.get(entry.pid, entry)
        self.seen[entry.pid] = entry._replace(
            parent=earlier.parent, command=entry.command or earlier.command, memory=max(entry.memory, earlier.memory)
        )


def send(pids: list[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)
