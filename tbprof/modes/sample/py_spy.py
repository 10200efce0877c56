"""Runs of py-spy on one process: their command lines, and the meaning of what they print."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

_STOP_SECONDS = 10.0
_YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
_NOT_PERMITTED = re.compile(r"Permission [Dd]enied|Operation not permitted|requires root")
# Nothing is escaped, so a frame ends only where something that could be a function's name comes next.
_FRAME = re.compile(r"(.*?) \((.*?)(?::(-?\d+))?\)(?:;(?=[^/:;]+? \()|$)")
_COMPILED_FILE = re.compile(r"\.(so(\.[\d.]+)?|dylib|c|cc|cpp|cxx|h|hpp|tcc|inc|src|rs|S|f|f90)$|^\?$")
_CHANCE = 4


class Options(NamedTuple):
    program: str
    rate: int
    native: bool
    spool_size: int = 0  # of the recording
    work_needs_gil: bool = False  # where py-spy would take every thread to be on the cpu


class Frame(NamedTuple):
    name: str
    path: str
    line: int  # the one that was running


class Stack(NamedTuple):
    frames: list[Frame]  # outermost first
    samples: int
    on_cpu: bool = True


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
            return "kernel.yama.ptrace_scope is 3, which forbids it until a reboot. Launch the server instead."
        if scope != "0":
            as_root += " Or allow it with `sudo sysctl kernel.yama.ptrace_scope=0`."
    return f"{as_root} A container needs --cap-add SYS_PTRACE. A launched `tbprof sample` needs no permission."


def parse(raw: str) -> list[Stack]:
    stacks = []
    for line in raw.split("\n"):
        stack, _, count = line.rpartition(" ")
        frames = [Frame(name, path, int(number or 0)) for name, path, number in _FRAME.findall(stack)]
        if frames and count.isdecimal():
            stacks.append(Stack(frames, int(count)))
    return stacks


class _PySpy:
    def __init__(self, options: Options, pid: int, scratch: Path, longest: int, *flags: str) -> None:
        """It stops by itself after `longest` seconds, so that it cannot stay on a server if tbprof is killed."""
        self._options, self._pid = options, pid
        self._output, self._log = scratch.with_suffix(".raw"), scratch.with_suffix(".log")
        # It crashes on an argument that is not UTF-8, so it is given no path.
        command = ["py-spy", "record", f"--pid={pid}", f"--rate={options.rate}", f"--duration={longest}"]
        command += ["--format=raw", f"--output={self._output.name}", "--full-filenames", *flags]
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
            "run `pip install --upgrade py-spy`, or launch it under `tbprof sample`."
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


def is_compiled(frame: Frame) -> bool:
    return _COMPILED_FILE.search(frame.path) is not None


def with_waits(running: list[Stack], every: list[Stack]) -> list[Stack]:
    """The stacks that were seen on the cpu, and the remainder of those that were seen at all."""
    worked: Counter[tuple[Frame, ...]] = Counter()
    for stack in running:
        worked[tuple(frame for frame in stack.frames if not is_compiled(frame))] += stack.samples
    rests = ((frames, seen, seen - worked[tuple(frames)]) for frames, seen, _ in every)
    # The two counts are independent, so those of a stack that never waits differ too, by about their square root.
    return running + [
        Stack(frames, rest, False) for frames, seen, rest in rests if rest > _CHANCE * (seen - rest) ** 0.5
    ]


class Slice:
    """Two py-spies at once, as a sample does not say whether its thread was on the cpu. One sees only those."""

    def __init__(self, options: Options, pid: int, scratch: Path, longest: int) -> None:
        # Pausing the server costs a tenth of its speed, and py-spy can deadlock with a process that dies while paused.
        flags = ["--native" if options.native else "--nonblocking", *["--gil"] * options.work_needs_gil]
        self._running = _PySpy(options, pid, scratch.with_name(f"{scratch.name}-running"), longest, *flags)
        self._every = _PySpy(options, pid, scratch, longest, "--nonblocking", "--idle")
        self._spies = (self._running, self._every)

    @property
    def has_exited(self) -> bool:
        return any(spy.has_exited for spy in self._spies)

    def has_attached(self) -> bool:
        return all(spy.has_attached() for spy in self._spies)

    @property
    def age(self) -> float:
        return self._every.age

    def refusal(self) -> str:
        return next(spy for spy in self._spies if spy.has_exited).refusal()

    def stop(self) -> None:
        for spy in self._spies:
            spy.stop()

    def collect(self) -> SampleBatch | None:
        running, every = (spy.collect() for spy in self._spies)
        if running is None or every is None:
            return None
        stacks = with_waits(running.stacks, every.stacks)
        return SampleBatch(stacks, running.failures, running.fell_behind or every.fell_behind)
