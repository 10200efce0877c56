"""Launches the target with the agent in it, waits for its end, and closes the recording."""

import contextlib
import os
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tbprof.errors import UserError
from tbprof.modes.mode import Mode
from tbprof.recording import handshake, store
from tbprof.recording.milestones import Milestones
from tbprof.recording.writer import FORMAT_VERSION, RUN_FILE, Writer
from tbprof.supervise.server import Server
from tbprof.supervise.traffic import Traffic, TrafficOptions, choose_traffic
from tbprof.supervise.watch import Watch, watching
from tbprof.targets.choose import TargetOptions, choose_target
from tbprof.targets.target import Target
from tbprof.terminal import say

GRACE_SECONDS = 10.0
NO_AGENT = (
    "tbprof's agent did not start. It needs CPython 3.10 or later, started without -I, -E or -S, and by a command "
    "that passes PYTHONPATH on. Put the Python command itself after --."
)
_AGENT_PATIENCE = 5 * 10**9
# A client has the last byte a moment before the server is done with the request.
_WIND_DOWN_SECONDS = 0.2


@dataclass(frozen=True)
class RunOptions:
    """What the user asked of a recording, whatever its mode."""

    target: TargetOptions
    out: Path
    traffic: TrafficOptions = field(default_factory=TrafficOptions)
    duration: float | None = None
    grace: float = GRACE_SECONDS
    children: bool = True


@dataclass(frozen=True)
class Outcome:
    recording: Path
    exit_code: int
    fault: UserError | None = None  # worth a message, though there may be a profile all the same


def begin_recording(options: RunOptions, mode: Mode, target: Target) -> tuple[Path, Writer]:
    recording = store.create(options.out, mode.name)
    log = Writer(str(recording / RUN_FILE))
    log.add(
        "run",
        version=FORMAT_VERSION,
        mode=mode.name,
        clocks=mode.clocks,
        target=target.description,
        cwd=os.getcwd(),
        started=time.time(),
        time=time.monotonic_ns(),
        expects_requests=target.is_tensorboard,
        sample_interval=mode.sample_interval,
        children=options.children,
    )
    log.flush()
    if log.error is not None:
        raise UserError(f"cannot write to {recording}: {log.error.strerror}. Give another folder with --out.")
    return recording, log


class _Visitor(threading.Thread):
    """Sends the traffic once the server is ready, and then has it stopped."""

    def __init__(self, traffic: Traffic, server: Server, watch: Watch) -> None:
        super().__init__(daemon=True)
        self._traffic, self._server, self._watch = traffic, server, watch
        self.cancelled = threading.Event()
        self.warnings: list[str] = []
        self.fault: UserError | None = None

    def run(self) -> None:
        try:
            if self._server.wait_for("listening", self.cancelled):
                self._server.wait_until_loaded(self.cancelled)
            if not self.cancelled.is_set():
                self.warnings = self._traffic(self._server.address(), self.cancelled)
                self.cancelled.wait(_WIND_DOWN_SECONDS)
        except UserError as fault:
            self.fault = fault
        finally:
            self._watch.request_stop()


class _Run:
    def __init__(self, options: RunOptions, mode: Mode, target: Target, traffic: Traffic | None, watch: Watch) -> None:
        self._target, self._traffic = target, traffic
        self._options, self._mode, self._watch = options, mode, watch
        self.recording, self._log = begin_recording(options, mode, target)
        self._visitor: _Visitor | None = None
        self._agent_checked = False

    def _check_on(self, server: Server) -> None:
        if self._visitor is not None and self._watch.stop_signal is not None:
            self._visitor.cancelled.set()
        if self._agent_checked or time.monotonic_ns() - server.launched < _AGENT_PATIENCE:
            return
        # Said now, so that nobody clicks through a server for an hour only to learn that nothing was recorded.
        self._agent_checked = True
        if not os.listdir(self.recording / handshake.FOLDER):
            trouble = agent_trouble(self.recording)
            if trouble is not None:
                say(f"nothing is being profiled so far: {trouble}")
                if self._visitor is not None:
                    self._watch.request_stop()

    def _supervise(self, server: Server) -> int:
        options = self._options
        if self._mode.observer is not None:
            self._mode.observer.attach(server.process.pid, self.recording)
        if self._traffic is not None:
            self._visitor = _Visitor(self._traffic, server, self._watch)
            self._visitor.start()
        return self._watch.until_exit(server, options.duration, options.grace, lambda: self._check_on(server))

    def execute(self) -> Outcome:
        options, watch = self._options, self._watch
        settings = {"engine": self._mode.engine, "children": options.children, "labels": True, **self._mode.settings}
        server = Server(self._target, self.recording, settings)
        try:
            status = self._supervise(server)
            ended = time.monotonic_ns()
        finally:
            if self._visitor is not None:
                self._visitor.cancelled.set()
            server.clear_up(options.grace, signalled=watch.group_was_signalled)
            if self._mode.observer is not None:
                self._mode.observer.detach()

        as_asked = watch.stop_signal is not None and status in (0, -watch.stop_signal, 128 + watch.stop_signal)
        self._close(server, status, ended, stopped=as_asked or watch.killed)
        healthy = as_asked and (watch.stopped_by_tbprof or watch.stop_signal == signal.SIGINT)
        exit_code = 0 if healthy else status if status >= 0 else 128 - status
        # Traffic that failed because the server was being stopped, or had died, is no news.
        fault = self._visitor.fault if self._visitor and watch.stopped_by_tbprof and options.duration is None else None
        return Outcome(self.recording, exit_code, fault)

    def _close(self, server: Server, status: int, ended: int, *, stopped: bool) -> None:
        log = self._log
        for entry in server.tree.seen.values():
            if entry.command:
                log.add(
                    "observed",
                    pid=entry.pid,
                    parent=entry.parent,
                    command=entry.command,
                    cpu=entry.cpu,
                    memory=entry.memory,
                )
        if self._visitor is not None:
            self._visitor.join(timeout=2)
            for warning in self._visitor.warnings:
                log.add("note", topic="traffic", text=warning)
        if self._watch.killed:
            log.add(
                "note",
                topic="killed",
                text=f"The server was killed, as it had not stopped within {self._options.grace:g} s.",
            )
        log.add("ended", time=ended, status=status, stopped=stopped)
        log.flush()
        if log.error is not None:
            handshake.report_write_error(str(self.recording), os.getpid(), log.error.errno or 0)


def agent_trouble(recording: Path) -> str | None:
    """Why the agent is not at work in this recording, if that is known."""
    milestones = Milestones(recording)
    milestones.refresh()
    if "unavailable" in milestones.marks:
        return str(milestones.marks["unavailable"]["reason"])
    return None if milestones.agent_started else NO_AGENT


@contextlib.contextmanager
def record(options: RunOptions, mode: Mode) -> Iterator[Outcome]:
    """Record a run to its end. Until the block is left, signals cannot end tbprof: write the report inside it."""
    # Everything that can be found wrong beforehand is, and before a build that may take minutes.
    traffic = choose_traffic(options.traffic)
    store.prepare(options.out)
    target = choose_target(options.target)
    with watching() as watch:
        run = _Run(options, mode, target, traffic, watch)
        say(f"profiling {target.description} [{mode.name}]")
        with store.marked_live(run.recording):
            outcome = run.execute()
        yield outcome


class Serving:
    """An unprofiled server that is accepting connections."""

    def __init__(self, server: Server, target: Target, output_path: Path) -> None:
        self._server, self._target, self._output_path = server, target, output_path
        self._wait_for("listening")
        self._wait_for("ready")
        self.address = server.address()
        self.startup: int = server.milestones.marks["ready"]["time"] - server.launched

    def _wait_for(self, mark: str) -> None:
        server = self._server
        while not server.milestones.reached(mark):
            if server.process.poll() is not None:
                printed = "\n".join(self._output_path.read_text(errors="replace").splitlines()[-20:])
                ending = f"`{self._target.description}` exited with status {server.process.returncode} before serving"
                raise UserError(f"{ending}:\n{printed}" if printed else f"{ending}.")
            if not server.milestones.agent_started and time.monotonic_ns() - server.launched > 6 * _AGENT_PATIENCE:
                raise UserError(f"cannot tell where `{self._target.description}` listens: {NO_AGENT}")
            time.sleep(0.01)
        server.tree.look()

    def wait_until_loaded(self) -> None:
        if "loading" in self._server.milestones.marks:
            self._wait_for("loaded")
        else:
            self._server.wait_until_loaded(threading.Event())


@contextlib.contextmanager
def serving(target: Target) -> Iterator[Serving]:
    """Launch `target` unprofiled, with its output kept aside, and stop it at the end of the block."""
    with tempfile.TemporaryDirectory(prefix="tbprof-") as scratch:
        folder = Path(scratch)
        (folder / handshake.FOLDER).mkdir()
        with (folder / "output").open("wb") as output:
            server = Server(target, folder, {"engine": "off", "children": True, "labels": False}, output)
        try:
            yield Serving(server, target, folder / "output")
        finally:
            server.clear_up(GRACE_SECONDS)
