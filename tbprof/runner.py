"""Launches the target with the agent in it, waits for its end, and closes the recording."""

import contextlib
import os
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tbprof.errors import UserError
from tbprof.model import NANOSECONDS
from tbprof.modes.mode import Mode, run_record
from tbprof.recording import handshake, store
from tbprof.recording.archive import DEFAULT_KEEP, spool_size
from tbprof.recording.masking import commands, urls
from tbprof.recording.records import read_records
from tbprof.recording.writer import RUN_FILE, Writer
from tbprof.supervise.agent_trouble import NO_AGENT, agent_trouble, is_merely_slow, saw_python, was_deleted
from tbprof.supervise.daemon import DaemonSearch
from tbprof.supervise.ports import PortSearch
from tbprof.supervise.server import POLL_SECONDS, Server
from tbprof.supervise.traffic import Traffic, TrafficOptions, choose_traffic, early_traffic
from tbprof.supervise.upkeep import looked_after
from tbprof.supervise.visitor import Visitor
from tbprof.supervise.watch import Watch, watching
from tbprof.targets.choose import TargetOptions, choose_target
from tbprof.targets.target import Target
from tbprof.terminal import say

_AGENT_PATIENCE_SECONDS = 5


@dataclass(frozen=True)
class RunOptions:
    """What the user asked of a recording, whatever its mode."""

    target: TargetOptions
    out: Path
    traffic: TrafficOptions = field(default_factory=TrafficOptions)
    duration: float | None = None
    grace: float | None = None
    children: bool = True
    server_port: int | None = None
    user_code: tuple[str, ...] = ()
    keep: int = DEFAULT_KEEP  # bytes
    keep_urls: bool = False

    @property
    def agent_settings(self) -> dict[str, object]:
        """Those that are the same in every mode."""
        return {
            "children": self.children,
            "port": self.server_port,
            "labels": True,
            "spool_size": spool_size(self.keep),
            "keep_urls": self.keep_urls,
        }

    def as_arguments(self) -> list[str]:
        """What gives these options to any recording command. Values are masked, and headers left out."""
        target, words = self.target, []
        given = {
            **asdict(target),
            **asdict(self.traffic),
            "early": None,
            "out": None if self.out == Path() else self.out,
            "duration": self.duration and f"{self.duration:g}",
            "grace": self.grace and f"{self.grace:g}",
            "no_children": not self.children,
            "server_port": self.server_port,
        }
        for name, value in given.items():
            if value and not isinstance(value, tuple):
                flag = f"--{name.replace('_', '-')}"
                words += [flag] if value is True else [flag, str(value)]
        words += [f"--user-code={package}" for package in self.user_code]
        after_dashes = ["--", *target.after_dashes] if target.after_dashes else []
        return commands.mask_own_arguments([*words, *target.arguments, *after_dashes])


@dataclass(frozen=True)
class Outcome:
    recording: Path
    exit_code: int
    fault: UserError | None = None  # worth a message, though there may be a profile all the same
    agent_trouble: str | None = None  # why no agent was at work


def begin_recording(options: RunOptions, mode: Mode, target: Target) -> tuple[Path, Writer]:
    recording = store.create(options.out, mode.name)
    log = Writer(str(recording / RUN_FILE))
    log.add(
        "run",
        **run_record(mode.as_fields(), target.description, children=options.children),
        traffic=options.traffic.kind,
        keeps_urls=options.keep_urls,
        **({"again": options.as_arguments()} if target.argv else {}),
    )
    if target.known_server is not None:
        log.add("known_server", **target.known_server._asdict())
    if options.user_code:
        log.add("user_code", packages=options.user_code)
    log.flush()
    if log.error is not None:
        raise UserError(f"cannot write to {recording}: {log.error.strerror}. Give another folder with --out.")
    return recording, log


class _Run:
    """A recording that is under way."""

    def __init__(self, options: RunOptions, mode: Mode, target: Target, watch: Watch) -> None:
        self._options, self._mode, self._target, self._watch = options, mode, target, watch
        self.recording, self.log = begin_recording(options, mode, target)
        self._visitor: Visitor | None = None
        self._agent_seen = False
        self._said: set[str] = set()

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            say(message)

    def _check_on(self, server: Server) -> None:
        """Trouble is told now, so that nobody clicks through a server for an hour for nothing."""
        if deleted := was_deleted(server):
            self._say_once(f"nothing is being saved: {deleted}")
        elif not self._agent_seen and time.monotonic_ns() - server.launched > _AGENT_PATIENCE_SECONDS * NANOSECONDS:
            trouble = agent_trouble(server)
            self._agent_seen = trouble is None
            if is_merely_slow(server):
                self._say_once(f"after {_AGENT_PATIENCE_SECONDS} s, still waiting for the command to start Python")
            elif trouble is not None:
                self._say_once(f"nothing is being profiled so far: {trouble}")

    def _supervise(self, server: Server, traffic: Traffic | None) -> int:
        options = self._options
        if self._mode.observer is not None:
            self._mode.observer.attach(server.pid, self.recording)
        if traffic is not None:
            ports = PortSearch(server, options.server_port, only=options.traffic.application)
            self._visitor = Visitor(traffic, ports, self._watch.request_stop, early_traffic(options.traffic))
            self._watch.before_stop(self._visitor.cancelled.set)
            self._visitor.start()
        daemons = DaemonSearch(server, must_detach=traffic is None and options.duration is None)
        return self._watch.until_exit(server, daemons, options.duration, lambda: self._check_on(server))

    def execute(self, traffic: Traffic | None) -> Outcome:
        options, mode, watch = self._options, self._mode, self._watch
        settings = {**options.agent_settings, **mode.agent_settings}
        server = Server(self._target, self.recording, settings, grace=options.grace)
        try:
            status = self._supervise(server, traffic)
            ended = time.monotonic_ns()
        finally:
            if self._visitor is not None:
                self._visitor.cancelled.set()
            server.clear_up(signalled=watch.group_was_signalled, aloud=watch.stop_signal is None)
            if mode.observer is not None:
                mode.observer.detach()

        as_asked = watch.stop_signal is not None and status in (0, -watch.stop_signal, 128 + watch.stop_signal)
        healthy = as_asked and (watch.stopped_by_tbprof or watch.stop_signal == signal.SIGINT)
        exit_code = 0 if healthy else status if status >= 0 else 128 - status
        if self._visitor is not None:
            self._visitor.join(timeout=10)
        if deleted := was_deleted(server):
            raise UserError(f"no tables: {deleted}", exit_code or 1)
        # Traffic that failed because the server had died is no news.
        fault = self._visitor.fault if self._visitor and watch.stopped_by_tbprof else None
        self._close(server, status, ended, fault, stopped=as_asked or watch.killed)
        trouble = agent_trouble(server)
        if trouble == NO_AGENT and as_asked and not saw_python(server):
            trouble = "the command was stopped before it had started Python."
        return Outcome(self.recording, exit_code, fault, trouble)

    def _close(self, server: Server, status: int, ended: int, fault: UserError | None, *, stopped: bool) -> None:
        log, grace = self.log, self._watch.grace.seconds if self._watch.grace else 0
        for entry in server.tree.seen.values():
            if entry.command:
                log.add(
                    "observed",
                    pid=entry.pid,
                    parent=entry.parent,
                    command=commands.mask_spaced(entry.command),
                    cpu=entry.cpu,
                    memory=entry.memory,
                )
        for warning in self._visitor.warnings if self._visitor else ():
            log.add("note", topic="traffic", text=warning)
        if fault is not None:
            log.add("note", topic="traffic", text=f"The requests were cut short: {urls.mask_requests_in(str(fault))}")
        if self._watch.killed:
            log.add("note", topic="killed", text=f"The server was killed, as it had not stopped within {grace:g} s.")
        elif self._watch.grace is not None and self._watch.grace.cut_short:
            text = f"The profile ends {grace:g} s into the server's shutdown. A longer --grace records all of that."
            log.add("note", topic="grace", text=text)
        log.add("ended", time=ended, status=status, stopped=stopped)
        log.flush()
        if log.error is not None:
            handshake.report_write_error(str(self.recording), os.getpid(), log.error.errno or 0)


@contextlib.contextmanager
def record(options: RunOptions, mode: Mode) -> Iterator[Outcome]:
    """Record a run to its end. Until the block is left, signals cannot end tbprof: write the report inside it."""
    # Everything that can be found wrong beforehand is, and before a build that may take minutes.
    traffic = choose_traffic(options.traffic)
    store.prepare(options.out)
    target = choose_target(options.target)
    with watching() as watch:
        run = _Run(options, mode, target, watch)
        say(f"profiling {target.description} [{mode.name}]")
        with looked_after(run.recording, run.log, options.keep):
            outcome = run.execute(traffic)
        yield outcome


class Serving:
    """An unprofiled server that is accepting connections."""

    def __init__(self, server: Server, server_port: int | None, output_path: Path) -> None:
        self._server, self._output_path = server, output_path
        self._daemons = DaemonSearch(server, must_detach=False)
        self._ports = PortSearch(server, server_port)
        while (address := self._ports.poll()) is None:
            self._check_running()
            time.sleep(POLL_SECONDS)
        self.source_files: list[str] = []  # what its processes had imported, once it has been stopped
        self.address = address
        self.startup = self._ports.startup()

    def _check_running(self) -> None:
        status = self._server.poll()
        if status is None or (status == 0 and self._daemons.goes_on()):
            return
        printed = "\n".join(self._output_path.read_text(errors="replace").splitlines()[-20:])
        ending = f"`{self._server.target.description}` exited with status {status} before serving"
        raise UserError(f"{ending}:\n{printed}" if printed else f"{ending}.")

    def wait_until_loaded(self) -> None:
        self._ports.wait_until_loaded(self.address, threading.Event(), self._check_running)


@contextlib.contextmanager
def serving(target: Target, *, server_port: int | None = None, recording: Path | None = None) -> Iterator[Serving]:
    """Launch `target` unprofiled, with its output kept aside, and stop it at the end of the block.

    Given an empty folder as `recording`, its agents time each unit of work and write that there.
    """
    with tempfile.TemporaryDirectory(prefix="tbprof-") as scratch:
        folder, output_path = recording or Path(scratch), Path(scratch) / "output"
        (folder / handshake.FOLDER).mkdir()
        settings = {"engine": "off", "children": True, "port": server_port, "labels": recording is not None}
        with output_path.open("wb") as output:
            server = Server(target, folder, settings, output=output)
        try:
            yield (ready := Serving(server, server_port, output_path))
        finally:
            server.clear_up()
        records = (record for path in folder.glob("[0-9]*.jsonl") for _, record in read_records(path))
        ready.source_files = [path for record in records if record["type"] == "modules" for path in record["files"]]
