"""A launched server, with the agent in it."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import psutil

from tbprof.errors import UserError
from tbprof.recording.milestones import Milestones
from tbprof.supervise import process_tree
from tbprof.supervise.grace import Grace
from tbprof.targets.target import Target
from tbprof.terminal import say

BOOT_FOLDER = Path(__file__).parent.parent / "agent" / "boot"
GRACE_SECONDS = 10.0
POLL_SECONDS = 0.02
# Time for a server's helpers to notice by themselves that their parent is gone.
LINGER_SECONDS = 1.0
_SETTINGS = "TBPROF_AGENT"


def environment_for(target: Target, settings: str) -> dict[str, str]:
    changed = {**os.environ, **target.environment}
    environment = {name: value for name, value in changed.items() if value is not None}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(BOOT_FOLDER), environment.get("PYTHONPATH")]))
    environment[_SETTINGS] = settings
    if sys.platform == "darwin":
        # Objective-C aborts a child that was forked from a process that ever had a second thread, for fear of a lock
        # left held. The agent's thread would bring that on a server that has none, and it never touches Objective-C.
        environment.setdefault("OBJC_DISABLE_INITIALIZE_FORK_SAFETY", "YES")
    return environment


class Server:
    def __init__(
        self,
        target: Target,
        recording: Path,
        settings: Mapping[str, Any],
        *,
        grace: float | None = None,
        output: IO[bytes] | None = None,
    ) -> None:
        """With `output`, the server writes there and has no terminal. Otherwise it shares tbprof's."""
        self.target = target
        self._grace = grace
        self._milestones = Milestones(recording)
        self.recording = Path(os.path.abspath(recording))
        self._is_slowed = "mode" in settings  # `compare` sets no mode, as it uses no profiler
        encoded = json.dumps({**settings, "recording": str(self.recording)})
        process_tree.adopt_orphans()
        older = psutil.pids()
        self.launched = time.monotonic_ns()
        try:
            self._process = process_tree.start_child(
                target.argv,
                env=environment_for(target, encoded),
                cwd=target.cwd,
                stdin=None if output is None else subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                close_fds=False,
            )
        except OSError as error:
            raise UserError(f"cannot run {target.argv[0]}: {error.strerror}.", 126) from error
        self.pid = self._process.pid  # until a daemon takes the launched process's place
        self.tree = process_tree.ProcessTree(
            self.pid,
            # `compare` runs two servers, so an orphan that we cannot identify may belong to the other one.
            takes_orphans=output is None,
            marked=lambda pid: process_tree.environment_of(pid).get(_SETTINGS) == encoded,
            older=older,
        )
        self.tree.look()

    def follow(self, daemon: int) -> None:
        self.pid = daemon

    def poll(self) -> int | None:
        """The exit status, once there is one. That of a daemon which tbprof could not adopt is taken to be 0."""
        if self.pid == self._process.pid:
            return self._process.poll()
        return None if self.pid in self.tree.look() else self.tree.exit_statuses.get(self.pid, 0)

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            process_tree.send([self.pid], number)

    def grace_seconds(self) -> float:
        """How long the server may take to stop. By default that includes its own limit for a shutdown."""
        if self._grace is not None:
            return self._grace
        self._milestones.refresh()
        return GRACE_SECONDS + max((float(mark["seconds"]) for mark in self._milestones.named("drains")), default=0)

    def begin_grace(self) -> Grace:
        return Grace(self.tree, str(self.recording), self.grace_seconds(), is_slowed=self._is_slowed)

    def kill(self) -> None:
        deadline = time.monotonic() + 5
        while (alive := self.tree.look()) and time.monotonic() < deadline:
            process_tree.send(alive, signal.SIGKILL)
            time.sleep(POLL_SECONDS)

    def _stop_leader(self) -> None:
        self.send_signal(signal.SIGTERM)
        grace = self.begin_grace()
        while self.poll() is None:
            if grace.is_over():
                self.kill()
                return
            time.sleep(POLL_SECONDS)

    def _stop_the_rest(self, signalled: bool, aloud: bool) -> None:
        deadline = time.monotonic() + min(LINGER_SECONDS, self._grace or LINGER_SECONDS)
        while (left := self.tree.look()) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        if left and aloud:
            say(f"stopping {len(left)} process(es) that the command left running")
        spared = os.getpgrp() if signalled else 0
        process_tree.send([pid for pid in left if process_tree.group_of(pid) != spared], signal.SIGTERM)
        grace = self.begin_grace()
        while left := self.tree.look():
            if grace.is_over():
                say(f"killing {len(left)} process(es) still there after {grace.seconds:g} s")
                self.kill()
                return
            time.sleep(POLL_SECONDS)

    def clear_up(self, *, signalled: bool = False, aloud: bool = False) -> None:
        """End whatever is left. `signalled` says that tbprof's process group has had a signal to stop already."""
        if self.poll() is None:
            self._stop_leader()
        self._stop_the_rest(signalled, aloud)
        self._process.wait()
        process_tree.forget_child(self._process)
