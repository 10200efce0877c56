"""The agents in a running server and its workers: gets each one started, and stops them all."""

import contextlib
import shutil
import tempfile
import time
from collections.abc import Callable
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

import psutil

from tbprof.agent import VERSION
from tbprof.attach import debugger, places, remote_exec
from tbprof.attach.places import ForeignOutbox, Outbox, Place
from tbprof.attach.process import Python, Refusal
from tbprof.recording import handshake

_WAKING_SECONDS = 1  # for a main thread to take up a request of sys.remote_exec, before gdb is used
_STARTING_SECONDS = 30
_POLL_SECONDS = 0.01


def extension_for(python: Python) -> Path:
    """The file of our extension for that Python, within the package."""
    version, outside = python.version, f"look from outside with `tbprof sample --pid {python.pid}`"
    if version.is_free_threaded or version.minor < 10:
        raise Refusal(f"process {python.pid} runs {version}, which tbprof cannot enter: {outside}.")
    platform = EXTENSION_SUFFIXES[0].split("-", 2)[2]
    file = Path("agent", f"_tracer.cpython-3{version.minor}-{platform}")
    if not (places.PACKAGE / file).exists():
        raise Refusal(
            f"process {python.pid} runs {version}, for which this tbprof is not built: install tbprof with any "
            f"{version} and attach with that, or {outside}."
        )
    return file


def _is_alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


class Attachment:
    def __init__(self, recording: Path, settings: dict[str, Any], *, shares_code: bool) -> None:
        """`shares_code`: whether a process of our own user may fork workers that become another's."""
        self._recording, self._settings, self._shares_code = recording, settings, shares_code
        self._cleanup = contextlib.ExitStack()
        self._own = Outbox(Place(recording, recording.resolve()))
        self._foreign: dict[tuple[int, int], ForeignOutbox] = {}  # by user, and by the /tmp that it sees
        self._outboxes: dict[Python, Outbox] = {}

    def _all_outboxes(self) -> list[Outbox]:
        return [self._own, *self._foreign.values()]

    @property
    def foreign_size(self) -> int:
        """The bytes that have been written outside the recording."""
        return sum(outbox.size() for outbox in self._foreign.values())

    def is_recording(self, python: Python) -> bool:
        """A forked child carries on its parent's work, in its parent's folder."""
        for outbox in self._all_outboxes():
            if handshake.is_recording(str(outbox.place.ours), python.own_pid):
                self._outboxes[python] = outbox
                return True
        return False

    def _outbox(self, python: Python, tmp: Place) -> Outbox:
        if not python.is_foreign:
            return self._own
        key = python.uid, tmp.ours.stat().st_ino
        if key not in self._foreign:
            self._recording.chmod(0o700)
            self._foreign[key] = ForeignOutbox(tmp, python.uid)
        return self._foreign[key]

    def enter(self, python: Python, is_cancelled: Callable[[], bool]) -> None:
        """Returns once it records, or has ended. Raises Refusal."""
        extension = extension_for(python)
        tmp = self._cleanup.enter_context(places.temporary_folder_of(python)) if python.is_foreign else places.OWN_TMP
        package = places.shared_code(tmp) if python.is_foreign or self._shares_code else places.PACKAGE
        outbox = self._outbox(python, tmp)
        settings = {**self._settings, "recording": str(outbox.place.theirs), "attached": VERSION}
        self._outboxes[python] = outbox
        if outbox is not self._own:
            settings["spool_size"] = 0
        boot = str(package / "agent" / "boot" / "late.py")
        answer = handshake.answer_file(str(outbox.place.theirs), python.own_pid)
        answer_here = Path(handshake.answer_file(str(outbox.place.ours), python.own_pid))
        code = f"__file__ = {boot!a}\nwith open(__file__) as file: exec(file.read())\nattach({settings!a}, {answer!a})"
        library = str(package / extension)

        def has_answered(seconds: float) -> bool:
            deadline = time.monotonic() + seconds
            while not answer_here.is_file():
                if is_cancelled() or not _is_alive(python.pid):
                    return True
                if time.monotonic() > deadline:
                    return False
                time.sleep(_POLL_SECONDS)
            if reason := answer_here.read_text(errors="replace"):
                raise Refusal(f"process {python.pid} cannot be recorded: {reason}")
            return True

        if self._ask_to_run(python, tmp, remote_exec.script(library, code), lambda: has_answered(_WAKING_SECONDS)):
            return
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            debugger.enter(python, library, code)
        if not has_answered(_STARTING_SECONDS):
            raise Refusal(
                f"process {python.pid} ran no Python for {_STARTING_SECONDS} s, so something holds its GIL: see what "
                f"with `tbprof sample --pid {python.pid} --native`."
            )

    @staticmethod
    def _ask_to_run(python: Python, tmp: Place, script: str, has_answered: Callable[[], bool]) -> bool:
        if python.version.minor < remote_exec.FIRST_VERSION:
            return False
        folder = Path(tempfile.mkdtemp(prefix="tbprof-", dir=tmp.ours))
        (folder / "enter.py").write_text(script)
        for path in (folder / "enter.py", folder):
            path.chmod(0o755)
        was_asked = remote_exec.ask(python, tmp.theirs / folder.name / "enter.py")
        answered = was_asked and has_answered()
        # A request cannot be taken back, and Python would complain of a missing script. Run later, it does nothing.
        if answered or not was_asked:
            shutil.rmtree(folder)
        return answered

    def _still_recording(self) -> list[tuple[str, int]]:
        pids = {(outbox, python.own_pid): python.pid for python, outbox in self._outboxes.items()}
        return [
            (str(outbox.place.ours), pid)
            for outbox in self._all_outboxes()
            for pid in handshake.announced(str(outbox.place.ours))
            if _is_alive(pids.get((outbox, pid), pid))
        ]

    def close(self) -> None:
        """Have every agent save and stop, and bring their files into the recording."""
        for outbox in self._all_outboxes():
            outbox.release()
        deadline = time.monotonic() + handshake.ANSWER_SECONDS
        while (left := self._still_recording()) and (
            time.monotonic() < deadline or any(handshake.is_saving(*each) for each in left)
        ):
            time.sleep(_POLL_SECONDS)
        with self._cleanup:
            for outbox in self._all_outboxes():
                outbox.collect(self._recording)
