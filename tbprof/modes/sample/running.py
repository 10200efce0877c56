"""Chooses what to sample in a server that was already running, and writes what its agents would have."""

import contextlib
import glob
import os
import time
from concurrent.futures import Executor
from pathlib import Path

from tbprof.modes.sample.py_spy import Options
from tbprof.modes.sample.sampled_process import Subject
from tbprof.modes.sample.samples_file import note_in_run
from tbprof.recording.writer import BASE_TAG, FORMAT_VERSION, Writer
from tbprof.supervise.process_table import Entry
from tbprof.supervise.process_tree import Family

_LOOK_SECONDS = 0.5


def _stdlib_of(pid: int) -> str:
    with contextlib.suppress(OSError):
        python = Path(os.readlink(f"/proc/{pid}/exe"))
        for landmark in python.parent.parent.glob(f"lib*/{glob.escape(python.name)}/os.py"):
            return str(landmark.parent)
    return "(unknown)"


class Running:
    def __init__(self, recording: Path, options: Options, converter: Executor, pid: int, *, children: bool) -> None:
        self._recording, self._options, self._converter = recording, options, converter
        self._pid, self._children = pid, children
        self._family = Family(pid, takes_orphans=False)
        self._looked_at = 0.0
        self._tried: set[tuple[int, str, str]] = set()
        self._first_seen: dict[Subject, Entry] = {}
        self._described: set[Subject] = set()
        self.subjects: list[Subject] = []
        self.active: list[Subject] = []

    @property
    def is_over(self) -> bool:
        return not self.active

    def _is_tbprofs(self, pid: int) -> bool:
        """tbprof may itself have been started from the server, as in a notebook's terminal."""
        while pid != os.getppid() and pid != self._pid and pid in self._family.seen:
            pid = self._family.seen[pid].parent
        return pid == os.getppid()

    def _look(self) -> None:
        self._looked_at = time.monotonic()
        for pid in self._family.look():
            entry = self._family.seen[pid]
            # A new command is the only sign of an exec.
            identity = (pid, entry.born, entry.command)
            if identity in self._tried or not (pid == self._pid or (self._children and not self._is_tbprofs(pid))):
                continue
            self._tried.add(identity)
            for before_exec in self.active:
                if before_exec.pid == pid:
                    before_exec.stop()
            subject = Subject(
                pid, self._recording / f"{pid}-{time.monotonic_ns()}.jsonl", self._options, self._converter
            )
            subject.begin_slice(BASE_TAG)
            self._first_seen[subject] = entry
            self.subjects.append(subject)
            self.active.append(subject)

    def _describe(self, subject: Subject) -> None:
        entry, now, log = self._first_seen[subject], time.monotonic_ns(), Writer(str(subject.journal))
        fields = {"pid": entry.pid, "parent": entry.parent, "argv": entry.command.split(), "forked": False}
        log.add("process", version=FORMAT_VERSION, time=now, stdlib=_stdlib_of(entry.pid), **fields)
        with contextlib.suppress(OSError):
            log.add("search_path", folders=[os.readlink(f"/proc/{entry.pid}/cwd")])
        log.add("mark", name="ready", time=now, inherited=True)
        log.flush()

    def step(self) -> None:
        if time.monotonic() - self._looked_at > _LOOK_SECONDS:
            self._look()
        for subject in self.active:
            subject.advance()
            if subject.was_attached and subject not in self._described:
                self._described.add(subject)
                self._describe(subject)
        self.active = [subject for subject in self.active if subject.is_attaching or subject.is_sampled]

    def close(self) -> None:
        alive = self._family.look()
        for subject in self.subjects:
            # Children that are not Python are refused too, and nobody misses them.
            missed = subject.pid in alive and "python" in self._first_seen[subject].command.partition(" ")[0].lower()
            if self._described and missed and subject.refusal and not subject.was_attached:
                note_in_run(self._recording, subject.refusal)
        for subject in self._described:
            entry, log = self._family.seen[subject.pid], Writer(str(subject.journal))
            cpu = max(entry.cpu - self._first_seen[subject].cpu, 0)
            log.add("end", how="detached", time=time.monotonic_ns(), cpu=cpu, memory=entry.memory)
            log.flush()
