"""Chooses what to sample in a server that was already running, and writes what its agents would have."""

import contextlib
import glob
import os
import time
from concurrent.futures import Executor
from pathlib import Path

import psutil

from tbprof.attach.process import Refusal, find_python
from tbprof.modes.sample.py_spy import Options
from tbprof.modes.sample.sampled_process import SampledProcess
from tbprof.modes.sample.samples_file import note_in_run
from tbprof.recording.masking import commands
from tbprof.recording.writer import FORMAT_VERSION
from tbprof.supervise.process_tree import Entry, ProcessTree

_LOOK_SECONDS = 0.5
_WORK_NEEDS_GIL = (
    "Compiled code that lets go of the GIL counts as waiting here, as before Python 3.11 py-spy cannot tell which "
    "threads are on the cpu. `tbprof attach` can."
)


def _hides_thread_ids(pid: int) -> bool:
    """py-spy asks the system for a thread's state by its id, which Python keeps only from 3.11 on."""
    with contextlib.suppress(Refusal):  # py-spy is about to be refused too
        return (python := find_python(pid)) is not None and python.version.minor < 11
    return False


def _stdlib_of(pid: int) -> str:
    with contextlib.suppress(OSError):
        python = Path(os.readlink(f"/proc/{pid}/exe"))
        for landmark in python.parent.parent.glob(f"lib*/{glob.escape(python.name)}/os.py"):
            return str(landmark.parent)
    return "(unknown)"


def _unreadable_folder(pid: int) -> str | None:
    """One in which the process is likely to have source files, and whose name is not UTF-8."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        for path in (process.cwd(), *process.cmdline()):
            if os.fsencode(path) != path.encode(errors="replace") and os.path.exists(os.path.join(process.cwd(), path)):
                return path
    return None


class Running:
    def __init__(self, recording: Path, options: Options, converter: Executor, pid: int, *, children: bool) -> None:
        self._recording, self._options, self._converter = recording, options, converter
        self._pid, self._children = pid, children
        self._tree = ProcessTree(pid, takes_orphans=False)
        self._looked_at = 0.0
        self._tried: set[tuple[int, float, str]] = set()
        self._first_seen: dict[SampledProcess, Entry] = {}
        self._described: set[SampledProcess] = set()
        self.processes: list[SampledProcess] = []
        self.active: list[SampledProcess] = []

    @property
    def is_over(self) -> bool:
        return not self.active

    def _is_tbprofs(self, pid: int) -> bool:
        """tbprof may itself have been started from the server, as in a notebook's terminal."""
        while pid != os.getppid() and pid != self._pid and pid in self._tree.seen:
            pid = self._tree.seen[pid].parent
        return pid == os.getppid()

    def _look(self) -> None:
        self._looked_at = time.monotonic()
        for pid in self._tree.look():
            entry = self._tree.seen[pid]
            # A new command is the only sign of an exec.
            identity = (pid, entry.born, entry.command)
            if identity in self._tried or not (pid == self._pid or (self._children and not self._is_tbprofs(pid))):
                continue
            self._tried.add(identity)
            for before_exec in self.active:
                if before_exec.pid == pid:
                    before_exec.stop()
            journal = self._recording / f"{pid}-{time.monotonic_ns()}.jsonl"
            options = self._options._replace(work_needs_gil=_hides_thread_ids(pid))
            if options.work_needs_gil:
                note_in_run(self._recording, _WORK_NEEDS_GIL)
            process = SampledProcess(pid, journal, _stdlib_of(pid), options, self._converter)
            process.begin_slice()
            self._first_seen[process] = entry
            self.processes.append(process)
            self.active.append(process)

    def _describe(self, process: SampledProcess) -> None:
        entry, now, write = self._first_seen[process], time.monotonic_ns(), process.file.write
        fields = {
            "pid": entry.pid,
            "parent": entry.parent,
            "argv": commands.mask_spaced(entry.command).split(),
            "forked": False,
        }
        write("process", version=FORMAT_VERSION, time=now, stdlib=_stdlib_of(entry.pid), **fields)
        with contextlib.suppress(OSError):
            write("search_path", folders=[os.readlink(f"/proc/{entry.pid}/cwd")])
        write("mark", name="ready", time=now, inherited=True)
        if path := _unreadable_folder(entry.pid):
            note_in_run(
                self._recording,
                f"py-spy leaves out files whose path is not UTF-8. Process {entry.pid} runs in or from "
                f"{os.fsencode(path)!r}, so its functions there are missing. Rename it, or use `tbprof attach`.",
            )

    def _read_resident_memory(self) -> None:
        for process in self._described.intersection(self.active):
            with contextlib.suppress(psutil.Error):
                if size := psutil.Process(process.pid).memory_info().rss:
                    process.file.write("resident", rows=[(time.monotonic_ns(), size)])

    def step(self) -> None:
        if time.monotonic() - self._looked_at > _LOOK_SECONDS:
            self._look()
            self._read_resident_memory()
        for process in self.active:
            process.advance()
            if process.was_attached and process not in self._described:
                self._described.add(process)
                self._describe(process)
                self._read_resident_memory()
        self.active = [process for process in self.active if process.is_attaching or process.is_sampled]

    def close(self) -> None:
        alive = self._tree.look()
        for process in self.processes:
            # Children that are not Python are refused too, and nobody misses them.
            missed = process.pid in alive and "python" in self._first_seen[process].command.partition(" ")[0].lower()
            if self._described and missed and process.refusal and not process.was_attached:
                note_in_run(self._recording, process.refusal)
        for process in self._described:
            entry = self._tree.seen[process.pid]
            cpu = max(entry.cpu - self._first_seen[process].cpu, 0)
            figures = {"time": time.monotonic_ns(), "cpu": cpu, "memory": entry.memory}
            self._converter.submit(process.file.write, "end", how="detached", **figures)  # after its last samples
