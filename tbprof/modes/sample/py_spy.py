"""One run of py-spy on one process: its command line, and the meaning of what it prints."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

_STOP_SECONDS = 10.0
_YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
_NOT_PERMITTED = re.compile(r"Permission [Dd]enied|Operation not permitted|requires root")
# Nothing is escaped, so a frame ends only where something that could be a function's name comes next.
_FRAME = re.compile(r"(.*?) \((.*?)(?::(-?\d+))?\)(?:;(?=[^/:;]+? \()|$)")


class Options(NamedTuple):
    program: str
    rate: int


class Frame(NamedTuple):
    name: str
    path: str
    line: int  # the one that was running


class Stack(NamedTuple):
    frames: list[Frame]  # outermost first
    samples: int


class SampleBatch(NamedTuple):
    stacks: list[Stack]
    failures: int
    fell_behind: bool


def _permission_remedy() -> str:
    as_root = 'Run tbprof as root: sudo env "PATH=$PATH" tbprof sample ...'
    if sys.platform == "darwin":
        return as_root
    with contextlib.suppress(OSError):
        if (scope := _YAMA.read_text().strip()) == "3":
            return "kernel.yama.ptrace_scope is 3, which forbids it until a reboot. Use `tbprof both`."
        if scope != "0":
            as_root += " Or allow it with `sudo sysctl kernel.yama.ptrace_scope=0`."
    return f"{as_root} A container needs --cap-add SYS_PTRACE. `tbprof both` needs no permission."


def parse(raw: str) -> list[Stack]:
    stacks = []
    for line in raw.split("\n"):
        stack, _, count = line.rpartition(" ")
        frames = [Frame(name, path, int(number or 0)) for name, path, number in _FRAME.findall(stack)]
        if frames and count.isdecimal():
            stacks.append(Stack(frames, int(count)))
    return stacks


class PySpy:
    def __init__(self, options: Options, pid: int, scratch: Path, longest: int) -> None:
        """It stops by itself after `longest` seconds, so that it cannot stay on a server if tbprof is killed."""
        self._options, self._pid = options, pid
        self._output, self._log = scratch.with_suffix(".raw"), scratch.with_suffix(".log")
        # It crashes on an argument that is not UTF-8, so it is given no path.
        command = ["py-spy", "record", f"--pid={pid}", f"--rate={options.rate}", f"--duration={longest}"]
        command += ["--format=raw", f"--output={self._output.name}", "--idle", "--full-filenames"]
        # Pausing the server costs a tenth of its speed, and py-spy can deadlock with a process that dies while paused.
        command += ["--nonblocking"]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                command,
                executable=options.program,
                cwd=scratch.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self._began = 0.0

    def _printed(self) -> str:
        try:
            return self._log.read_text(errors="replace")
        except OSError:
            return ""

    @property
    def has_exited(self) -> bool:
        return self._process.poll() is not None

    def has_attached(self) -> bool:
        if not self._began and "Sampling process" in self._printed():
            self._began = time.monotonic()
        return bool(self._began)

    @property
    def age(self) -> float:
        return time.monotonic() - self._began

    def refusal(self) -> str:
        """Why it exited without attaching."""
        printed = self._printed()
        if _NOT_PERMITTED.search(printed):
            return f"py-spy is not permitted to read process {self._pid} (ptrace). {_permission_remedy()}"
        cause = printed.strip().partition("\n")[0].removeprefix("Error: ") or f"status {self._process.returncode}"
        return (
            f"py-spy cannot read process {self._pid} ({cause}). It reads only the versions of CPython that it knows: "
            "run `pip install --upgrade py-spy`, or use `tbprof both`."
        )

    def stop(self) -> None:
        self._process.send_signal(signal.SIGINT)

    def collect(self) -> SampleBatch | None:
        """Call after `stop`. None if py-spy did not live to write its samples."""
        try:
            self._process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        printed = self._printed()
        summary = re.search(r"Samples: \d+ Errors: (\d+)", printed)
        batch = None
        if summary is not None:
            stacks = parse(os.fsdecode(self._output.read_bytes()))
            batch = SampleBatch(stacks, int(summary[1]), "behind in sampling" in printed)
        elif self._process.returncode == -signal.SIGINT:  # stopped as it started, before it had a handler or a sample
            batch = SampleBatch([], 0, False)
        self._output.unlink(missing_ok=True)
        self._log.unlink(missing_ok=True)
        return batch
