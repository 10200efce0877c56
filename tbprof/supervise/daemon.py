"""Finds the server that a command left running as it exited, as `gunicorn --daemon` does."""

import os

from tbprof.recording import handshake
from tbprof.recording.milestones import Milestones
from tbprof.supervise import process_tree
from tbprof.supervise.grace import Stopwatch
from tbprof.supervise.ports import open_ports
from tbprof.supervise.server import LINGER_SECONDS, Server

# A daemon may load its application before it listens.
_BUSY_PATIENCE_SECONDS = 60.0


class DaemonSearch:
    def __init__(self, server: Server, *, must_detach: bool) -> None:
        """With `must_detach`, only a process in a session of its own counts as a daemon.

        Set it when only the user would stop the run. Otherwise a child that the command left behind by mistake would
        keep an unattended run going for ever.
        """
        self._server, self._must_detach = server, must_detach
        self._milestones = Milestones(server.recording)
        self._stopwatch: Stopwatch | None = None
        self.found = False  # whether the last call of `goes_on` found a daemon

    def _candidates(self, alive: list[int]) -> set[int]:
        pythons = set(handshake.announced(str(self._server.recording))).intersection(alive)
        return {pid for pid in pythons if not self._must_detach or process_tree.session_of(pid) != os.getsid(0)}

    def _eldest_ancestor(self, pid: int, among: set[int]) -> int:
        seen = self._server.tree.seen
        while pid in seen and seen[pid].parent in among:
            pid = seen[pid].parent
        return pid

    def goes_on(self) -> bool:
        """Whether the run should go on, as a daemon is serving or may soon. Call after an exit with status 0."""
        self.found = False
        alive = self._server.tree.look()
        candidates = self._candidates(alive)
        self._milestones.refresh()
        serving = {mark["pid"] for mark in self._milestones.named("ready")} & candidates
        if serving := serving or {port.pid for port in open_ports(candidates)}:
            self._server.follow(self._eldest_ancestor(min(serving), candidates))
            self.found, self._stopwatch = True, None
            return True
        stopwatch = self._stopwatch = self._stopwatch or Stopwatch(self._server.tree)
        stopwatch.advance()
        if candidates:
            return stopwatch.idle < self._server.grace_seconds() and stopwatch.busy < _BUSY_PATIENCE_SECONDS
        return bool(alive) and stopwatch.idle + stopwatch.busy < LINGER_SECONDS
