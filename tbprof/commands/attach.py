"""The job of `tbprof attach`: record a server that is already running, and leave it running."""

import contextlib
import shutil
import sys
import time
from collections.abc import Iterator

from tbprof import runner
from tbprof.attach.attachment import Attachment, extension_for
from tbprof.attach.process import Python, Refusal, find_python
from tbprof.commands.record import Result, conclude
from tbprof.errors import UserError
from tbprof.model import Clock
from tbprof.modes.mode import Mode
from tbprof.recording.masking import commands
from tbprof.recording.writer import Writer
from tbprof.signals import handling, not_ignored
from tbprof.supervise.process_tree import ProcessTree
from tbprof.supervise.upkeep import looked_after
from tbprof.supervise.watch import STOP_SIGNALS
from tbprof.targets.choose import USAGE_ERROR
from tbprof.targets.target import Target
from tbprof.terminal import say

_POLL_SECONDS = 0.1
# A fork starts to record by itself, and a helper may be gone in a moment. Nor is a Python that has just begun ready.
_SETTLING_SECONDS = 1
_UNSEEN = (
    "tbprof was attached, so it did not see start-up, requests that were under way, or messages on a WebSocket that "
    "was open already."
)


class _Server:
    """The process that the user named, and its workers."""

    def __init__(self, pid: int, *, children: bool) -> None:
        self._pid, self._children, self._tree = pid, children, ProcessTree(pid)
        if pid not in self._tree.look():
            raise UserError(f"there is no process {pid}.", USAGE_ERROR)
        self.description = f"process {pid} ({commands.mask_spaced(self._tree.seen[pid].command)})"
        self._first_seen: dict[int, float] = {}
        self._done = set(self.alive())
        self.pythons = [python for python in map(find_python, sorted(self._done)) if python]
        if not self.pythons:
            raise UserError(f"{self.description} is not Python{', and has no child that is' * children}.", USAGE_ERROR)

    def alive(self) -> list[int]:
        return [pid for pid in self._tree.look() if self._children or pid == self._pid]

    def newcomers(self, alive: list[int]) -> Iterator[int]:
        now = time.monotonic()
        self._done.intersection_update(alive)
        self._first_seen = {pid: self._first_seen.get(pid, now) for pid in alive if pid not in self._done}
        for pid, since in self._first_seen.items():
            if now - since >= _SETTLING_SECONDS:
                self._done.add(pid)
                yield pid


class _Run:
    def __init__(self, server: _Server, attachment: Attachment, log: Writer, signals: list[int]) -> None:
        self._server, self._attachment, self._log, self._signals = server, attachment, log, signals

    def _enter(self, python: Python) -> None:
        if not self._attachment.is_recording(python):
            self._attachment.enter(python, lambda: bool(self._signals))

    def _leave_out(self, refusal: Refusal) -> None:
        say(f"left out: {refusal}")
        self._log.add("note", topic="missing", text=f"A process was left out: {refusal}")

    def enter_all(self) -> int:
        """How many processes record. Raises Refusal if none does."""
        refusals = []
        for python in self._server.pythons:
            try:
                if not self._signals:
                    self._enter(python)
            except Refusal as refusal:
                refusals.append(refusal)
        if len(refusals) == len(self._server.pythons):
            raise refusals[0]
        for each in refusals:
            self._leave_out(each)
        return len(self._server.pythons) - len(refusals)

    def follow(self, options: runner.RunOptions) -> None:
        deadline = time.monotonic() + (options.duration or float("inf"))
        while not self._signals and time.monotonic() < deadline and (alive := self._server.alive()):
            for pid in self._server.newcomers(alive):
                try:
                    if python := find_python(pid):
                        self._enter(python)
                except Refusal as refusal:
                    self._leave_out(refusal)
            if self._attachment.foreign_size > options.keep:
                text = "The recording ends at --keep, as tbprof does not rewrite the files of another user's server."
                self._log.add("note", topic="keep", text=text)
                return
            time.sleep(_POLL_SECONDS)


def record_running(options: runner.RunOptions, pid: int, mode: Mode, clock: Clock | None) -> Result:
    if sys.platform != "linux":
        raise UserError(f"attaching needs Linux: look from outside with `tbprof sample --pid {pid}`.")
    server = _Server(pid, children=options.children)
    extension_for(server.pythons[0])
    signals: list[int] = []
    with handling(not_ignored(STOP_SIGNALS), lambda number, _: signals.append(number)):
        recording, log = runner.begin_recording(options, mode, Target([], server.description))
        settings = {**options.agent_settings, **mode.agent_settings}
        attachment = Attachment(recording, settings, shares_code=any(each.is_foreign for each in server.pythons))
        try:
            with looked_after(recording, log, options.keep), contextlib.closing(attachment):
                run = _Run(server, attachment, log, signals)
                count = run.enter_all()
                log.add("note", topic="late", text=_UNSEEN)
                others = f" and {count - 1} more" * (count > 1)
                until = "until Ctrl-C" if options.duration is None else f"for {options.duration:g} s"
                say(f"recording {server.description}{others} {until}; it will be left running")
                run.follow(options)
                log.add("ended", time=time.monotonic_ns(), status=0, stopped=True)
                log.flush()
        except Refusal:
            shutil.rmtree(recording)
            raise
        return conclude(runner.Outcome(recording, 0), options.out, clock)
