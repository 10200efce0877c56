"""A launched server, with the agent in it."""

import ipaddress
import json
import os
import signal
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from threading import Event
from typing import IO, Any

from tbprof.errors import UserError
from tbprof.recording import handshake
from tbprof.recording.milestones import Milestones
from tbprof.supervise import process_tree
from tbprof.targets.target import Target
from tbprof.terminal import say
from tbprof.traffic import tour
from tbprof.traffic.address import Address

BOOT_FOLDER = Path(__file__).parent.parent / "agent" / "boot"
_POLL_SECONDS = 0.02
# Time for helpers such as TensorBoard's data server to notice by themselves that their parent is gone.
_LINGER_SECONDS = 1.0


def _environment(target: Target, settings: Mapping[str, Any]) -> dict[str, str]:
    changed = {**os.environ, **target.environment}
    environment = {name: value for name, value in changed.items() if value is not None}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(BOOT_FOLDER), environment.get("PYTHONPATH")]))
    environment["TBPROF_AGENT"] = json.dumps(settings)
    return environment


def _reachable(host: str) -> str:
    address = ipaddress.ip_address(host.partition("%")[0])
    if not address.is_unspecified:
        return host
    return "127.0.0.1" if address.version == 4 else "::1"


class Server:
    def __init__(
        self, target: Target, recording: Path, settings: Mapping[str, Any], output: IO[bytes] | None = None
    ) -> None:
        """With `output`, the server is kept apart from tbprof's terminal. Otherwise it gets all that tbprof has."""
        self._recording = os.path.abspath(recording)
        self.milestones = Milestones(recording)
        if output is None:
            process_tree.adopt_orphans()
        self.launched = time.monotonic_ns()
        try:
            self.process = subprocess.Popen(
                target.argv,
                env=_environment(target, {**settings, "recording": self._recording}),
                stdin=None if output is None else subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                close_fds=False,
            )
        except OSError as error:
            raise UserError(f"cannot run {target.argv[0]}: {error.strerror}.", 126) from error
        process_tree.helpers_and_servers.add(self.process.pid)
        self.tree = process_tree.ProcessTree(self.process.pid, takes_orphans=output is None)
        self.tree.look()

    def wait_for(self, mark: str, stop: Event) -> bool:
        """Wait until an agent has written `mark`. False if `stop` was set first."""
        while not self.milestones.reached(mark):
            if stop.wait(_POLL_SECONDS):
                return False
        return True

    def address(self) -> Address:
        """Call once the server is listening."""
        marks = self.milestones.marks
        listening = marks["listening"]
        return Address(_reachable(listening["host"]), listening["port"], marks.get("tensorboard", {}).get("prefix", ""))

    def wait_until_loaded(self, stop: Event) -> None:
        """Wait for TensorBoard to read its logs once. Any other server has nothing to wait for."""
        if self.milestones.reached("loading"):
            self.wait_for("loaded", stop)
        elif self.milestones.reached("tensorboard"):
            tour.wait_until_loaded(self.address(), stop)

    def kill(self) -> None:
        """Have every process save its profile, then kill them all."""
        handshake.ask_to_save(self._recording, self.tree.look())
        deadline = time.monotonic() + 5
        while (alive := self.tree.look()) and time.monotonic() < deadline:
            process_tree.send(alive, signal.SIGKILL)
            time.sleep(_POLL_SECONDS)

    def _all_gone_within(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while self.tree.look():
            if time.monotonic() >= deadline:
                return False
            time.sleep(_POLL_SECONDS)
        return True

    def clear_up(self, grace: float, *, signalled: bool = False) -> None:
        """End whatever is left. `signalled` says that it has had a signal to stop already, as part of the group."""
        if self.process.poll() is None:
            self.process.terminate()
            signalled = True
        if not self._all_gone_within(grace if signalled else min(_LINGER_SECONDS, grace)):
            if not signalled:
                process_tree.send(self.tree.look(), signal.SIGTERM)
            if signalled or not self._all_gone_within(grace):
                say(f"saving and killing {len(self.tree.look())} process(es) still there after {grace:g} s")
                self.kill()
        self.process.wait()
        process_tree.helpers_and_servers.discard(self.process.pid)
