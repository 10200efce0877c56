"""Adds one process's samples to the recording, as a labelled calling-context tree."""

import contextlib
import os
import re
import time
from collections import Counter
from pathlib import Path

from tbprof import model
from tbprof.modes.sample import source
from tbprof.modes.sample.py_spy import Frame, SampleBatch
from tbprof.recording import handshake
from tbprof.recording.sampler_link import ACTIVITY_FRAME, SAMPLES_SUFFIX, THREAD_FRAME
from tbprof.recording.writer import PROFILER_TAG, RUN_FILE, STARTUP_TAG, Writer

_PACKAGE = str(Path(__file__).parents[2]) + os.sep
# Whatever these call is tbprof's own work. Its other frames only pass the program's calls on.
_OWN_WORK = re.compile(
    re.escape(_PACKAGE) + r"(agent/(boot|engines|journal|work/route_names|startup)|markers/recorder)\b"
)
_PROBE_FRAME = f"{ACTIVITY_FRAME}{PROFILER_TAG}"  # a request that tbprof sent to see whether the server is ready
_ACTIVITY_RECORD = re.compile(rb'{"type":"activity","tag":(\d+),.*\n')
_IMPORTS_TAG = 2**40  # beyond any that an agent gives out
_FAILURES_WORTH_TELLING = 0.05
_FEWEST_FAILURES_TOLD = 10


def note_in_run(recording: Path, text: str) -> None:
    log = Writer(str(recording / RUN_FILE))
    log.add("note", topic="sampling", text=text)
    log.flush()


def _is_own_work(frames: list[Frame]) -> bool:
    in_own_code = frames[-1].path.startswith(_PACKAGE)
    return in_own_code or any(frame.name == _PROBE_FRAME or _OWN_WORK.match(frame.path) for frame in frames)


def _is_torn(frames: list[Frame], stdlib: str) -> bool:
    """A generator that yields while it is being read leads to no caller, which would lose the sample's labels."""
    return frames[0].name.endswith("<genexpr>") or source.is_resumable(frames[0], stdlib)


def _role(frames: list[Frame]) -> str:
    for frame in frames:
        if frame.name.startswith(THREAD_FRAME):
            with contextlib.suppress(ValueError):
                return bytes.fromhex(frame.name.removeprefix(THREAD_FRAME)).decode(errors="replace")
    if not (frames[0].path.endswith("/threading.py") and frames[0].name.endswith("_bootstrap")):
        return "main"
    # With no agent to name it, a thread is known by what it runs.
    target = next((frame.name for frame in frames if not frame.path.endswith("/threading.py")), "thread")
    return target.removesuffix(".run").rpartition(".")[2]


class SamplesFile:
    def __init__(self, journal: Path, pid: int, interval: int) -> None:
        self._journal, self._pid, self._interval = journal, pid, interval
        self._writer = Writer(str(journal.with_suffix(SAMPLES_SUFFIX)))
        self._writer.add("activity", tag=_IMPORTS_TAG, kind=model.IMPORTS, route="")
        self._stdlib = ""
        self._tags: dict[str, int] = {}  # by the name of the frame
        self._numbers: dict[Frame, int] = {}
        self._functions: dict[tuple[str, str, int], int] = {}
        self._nodes: dict[tuple[int, int, int, str], int] = {}
        self._busy = self._failures = 0
        self.samples = 0

    def _learn_tags(self, names: set[str]) -> None:
        """Only a tag that the agent's file explains may be used, or the recording would not load."""
        if any(name.startswith(ACTIVITY_FRAME) for name in names - self._tags.keys() - {_PROBE_FRAME}):
            with contextlib.suppress(OSError), self._journal.open("rb") as journal:
                found = filter(None, map(_ACTIVITY_RECORD.match, journal))
                self._tags = {f"{ACTIVITY_FRAME}{int(record[1])}": int(record[1]) for record in found}

    def _function(self, name: str, path: str, line: int) -> int:
        return self._functions.setdefault((name, path, line), len(self._functions))

    def _number(self, frame: Frame) -> int:
        if frame not in self._numbers:
            name, line = source.definition(frame, self._stdlib)
            self._numbers[frame] = self._function(name, frame.path, line)
        return self._numbers[frame]

    def _leaf(self, frames: list[Frame], tag: int) -> int:
        role, node = _role(frames), -1
        for frame in frames:
            if frame.name in self._tags:
                tag = self._tags[frame.name]
            elif not frame.path.startswith(_PACKAGE):
                if tag == STARTUP_TAG and role == "main" and frame.name == "_find_and_load":
                    tag = _IMPORTS_TAG
                node = self._nodes.setdefault((node, self._number(frame), tag, role), len(self._nodes))
        if source.waits(frames[-1], self._stdlib):
            waiting = self._function(model.WAITING.name, model.WAITING.path, model.WAITING.line)
            node = self._nodes.setdefault((node, waiting, tag, role), len(self._nodes))
        return node

    def add(self, batch: SampleBatch, tag: int, stdlib: str) -> None:
        """`tag` is for the frames that no activity encloses."""
        self._stdlib = stdlib
        self._learn_tags({frame.name for frames, _ in batch.stacks for frame in frames})
        functions_before, nodes_before = len(self._functions), len(self._nodes)
        counts: Counter[int] = Counter()
        for frames, count in batch.stacks:
            if _is_torn(frames, stdlib):
                self._failures += count
            elif not _is_own_work(frames):
                counts[self._leaf(frames, tag)] += count
                self._busy += 0 if source.waits(frames[-1], stdlib) else count
        self._writer.add("functions", rows=[(*key, 0) for key in list(self._functions)[functions_before:]])
        costs = [(node, 0, 0, count * self._interval, 0, 0) for node, count in counts.items()]
        nodes = list(self._nodes)[nodes_before:]
        self._writer.add("stacks", nodes=nodes, costs=costs, running=[], time=time.monotonic_ns())
        self.samples += counts.total()
        self._failures += batch.failures
        if batch.fell_behind:
            self.note("py-spy fell more than a second behind, which distorts the shares. Give a lower --rate.")
        self._flush()

    def note(self, text: str) -> None:
        self._writer.add("note", topic="sampling", text=text)
        self._flush()

    def close(self) -> None:
        # A read fails when a stack changes under it, so every failure comes out of the time spent working.
        wanted = self._busy + self._failures
        if self._failures >= max(_FAILURES_WORTH_TELLING * wanted, _FEWEST_FAILURES_TOLD):
            self.note(
                f"py-spy missed {self._failures / wanted:.0%} of the work of process {self._pid}, so times are too "
                "low, most of all in code that makes many short calls. `tbprof both` misses none."
            )

    def _flush(self) -> None:
        self._writer.flush()
        if self._writer.error is not None:
            handshake.report_write_error(str(self._journal.parent), self._pid, self._writer.error.errno or 0)
