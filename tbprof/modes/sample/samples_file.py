"""Adds one process's samples to the recording, as a labelled calling-context tree."""

import time
from collections import Counter, defaultdict
from pathlib import Path

from tbprof import model
from tbprof.modes.sample import source
from tbprof.modes.sample.py_spy import Frame, SampleBatch, Stack, is_compiled
from tbprof.recording import handshake
from tbprof.recording.own_code import PACKAGE
from tbprof.recording.step_writer import StepWriter
from tbprof.recording.writer import BASE_TAG, RUN_FILE, Writer

_DEEPEST_STACK = 4096  # that py-spy reads
_FAILURES_WORTH_TELLING = 0.05
_FEWEST_FAILURES_TOLD = 10


def note_in_run(recording: Path, text: str) -> None:
    log = Writer(str(recording / RUN_FILE))
    log.add("note", topic="sampling", text=text)
    log.flush()


def _is_torn(frames: list[Frame], stdlib: str) -> bool:
    """A generator that yields while it is being read leads to no caller, and would pass for a thread of its own."""
    return frames[0].name.endswith("<genexpr>") or source.is_resumable(frames[0], stdlib)


def _role(frames: list[Frame]) -> str:
    """A thread is known by what it runs."""
    frames = [frame for frame in frames if not is_compiled(frame)] or frames
    if not (frames[0].path.endswith("/threading.py") and frames[0].name.endswith("_bootstrap")):
        return "main"
    target = next((frame.name for frame in frames if not frame.path.endswith("/threading.py")), "thread")
    return target.removesuffix(".run").rpartition(".")[2]


class _Lines:
    """For each node, the line of its caller and the line of its own on which it was seen most."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[Counter[int], Counter[int]]] = defaultdict(lambda: (Counter(), Counter()))
        self._changed: set[int] = set()

    def add(self, steps: list[tuple[int, int]], samples: int) -> None:
        """`steps` has a stack's nodes, outermost first, each with the line that it was running."""
        site = 0
        for node, line in steps:
            self._seen[node][0][site] += samples
            self._changed.add(node)
            site = line
        self._seen[steps[-1][0]][1][site] += samples

    def take_changed(self) -> list[tuple[int, ...]]:
        changed, self._changed = sorted(self._changed), set()
        return [(node, *(max(seen, key=seen.__getitem__, default=0) for seen in self._seen[node])) for node in changed]


class SamplesFile:
    def __init__(self, journal: Path, pid: int, stdlib: str, interval: int, spool_size: int = 0) -> None:
        self._journal, self._pid, self._stdlib, self._interval = journal, pid, stdlib, interval
        self._writer = StepWriter(str(journal), time.monotonic_ns(), spool_size)
        self._numbers: dict[Frame, int] = {}
        self._functions: dict[tuple[str, str, int], int] = {}
        self._nodes: dict[tuple[int, int, int, str], int] = {}
        self._lines = _Lines()
        self._busy = self._failures = 0
        self._fell_behind = False
        self.samples = 0

    def _function(self, name: str, path: str, line: int) -> int:
        return self._functions.setdefault((name, path, line), len(self._functions))

    def _number(self, frame: Frame) -> int:
        if frame not in self._numbers:
            name, line = (frame.name, 0) if is_compiled(frame) else source.definition(frame, self._stdlib)
            self._numbers[frame] = self._function(name, frame.path, line)
        return self._numbers[frame]

    def _node(self, parent: int, function: int, role: str) -> int:
        return self._nodes.setdefault((parent, function, BASE_TAG, role), len(self._nodes))

    def _wait_of(self, stack: Stack) -> model.Function | None:
        """The source gives a wait its name. A thread can begin one after py-spy has found it on the cpu."""
        call = source.waits(stack.frames[-1], self._stdlib)
        return model.waiting_in(call) if call else None if stack.on_cpu else model.WAITING

    def _steps(self, stack: Stack) -> list[tuple[int, int]]:
        """Each frame's node and line."""
        role, node, steps = _role(stack.frames), -1, []
        for frame in stack.frames:
            if not frame.path.startswith(PACKAGE):
                node = self._node(node, self._number(frame), role)
                steps.append((node, max(frame.line, 0)))
        if steps and (wait := self._wait_of(stack)):
            steps.append((self._node(node, self._function(wait.name, wait.path, wait.line), role), 0))
        return steps

    def add(self, batch: SampleBatch) -> None:
        functions_before, nodes_before = len(self._functions), len(self._nodes)
        counts: Counter[int] = Counter()
        for stack in batch.stacks:
            if _is_torn(stack.frames, self._stdlib):
                self._failures += stack.samples * stack.on_cpu
            elif steps := self._steps(stack):
                counts[steps[-1][0]] += stack.samples
                self._lines.add(steps, stack.samples)
                self._busy += 0 if self._wait_of(stack) else stack.samples
        self._writer.add("functions", rows=[(*key, 0) for key in list(self._functions)[functions_before:]])
        costs = [(node, count * self._interval) for node, count in counts.items()]
        tree = {"nodes": list(self._nodes)[nodes_before:], "costs": costs, "sites": self._lines.take_changed()}
        self._writer.add("stacks", columns=["wall"], **tree, running=[], time=(now := time.monotonic_ns()))
        self._writer.end_step(now)
        self.samples += counts.total()
        self._failures += batch.failures
        self._fell_behind |= batch.fell_behind
        self._flush()

    def write(self, kind: str, /, **fields: object) -> None:
        """Any thread may call this."""
        self._writer.add(kind, **fields)
        self._flush()

    def note(self, text: str) -> None:
        self.write("note", topic="sampling", text=text)

    def close(self) -> None:
        if self._fell_behind:
            self.note(
                "py-spy fell more than a second behind, which distorts the shares. Give a lower --rate, unless a stack "
                f"was over {_DEEPEST_STACK:,} frames deep."
            )
        # A read fails when a stack changes under it, so every failure comes out of the time spent working.
        wanted = self._busy + self._failures
        if self._failures >= max(_FAILURES_WORTH_TELLING * wanted, _FEWEST_FAILURES_TOLD):
            self.note(
                f"py-spy missed at least {self._failures / wanted:.0%} of the work of process {self._pid}, so times "
                "are too low, most of all in code that makes many short calls. `tbprof attach` misses none."
            )

    def _flush(self) -> None:
        self._writer.flush()
        if self._writer.error is not None:
            handshake.report_write_error(str(self._journal.parent), self._pid, self._writer.error.errno or 0)
