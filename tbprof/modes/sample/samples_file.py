"""Adds one process's samples to the recording, as a labelled calling-context tree."""

import contextlib
import os
import time
from collections import Counter, defaultdict
from pathlib import Path

from tbprof import model
from tbprof.modes.sample import source
from tbprof.modes.sample.agent_file import AgentFile
from tbprof.modes.sample.py_spy import Frame, SampleBatch
from tbprof.recording import handshake
from tbprof.recording.own_code import PACKAGE
from tbprof.recording.sampler_link import DEEPEST_STACK, SAMPLES_SUFFIX, THREAD_FRAME
from tbprof.recording.writer import PROFILER_TAG, RUN_FILE, STARTUP_TAG, Writer

_IMPORTS_TAG = 2**40  # beyond any that an agent gives out
_FAILURES_WORTH_TELLING = 0.05
_FEWEST_FAILURES_TOLD = 10


def note_in_run(recording: Path, text: str) -> None:
    log = Writer(str(recording / RUN_FILE))
    log.add("note", topic="sampling", text=text)
    log.flush()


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
    def __init__(self, journal: Path, pid: int, interval: int) -> None:
        self._journal, self._pid, self._interval = journal, pid, interval
        self._writer = Writer(str(journal.with_suffix(SAMPLES_SUFFIX)))
        self._writer.add("activity", tag=_IMPORTS_TAG, kind=model.IMPORTS, route="")
        self._agent = AgentFile(journal)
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
            name, line = source.definition(frame, self._agent.stdlib)
            self._numbers[frame] = self._function(name, frame.path, line)
        return self._numbers[frame]

    def _node(self, parent: int, function: int, tag: int, role: str) -> int:
        return self._nodes.setdefault((parent, function, tag, role), len(self._nodes))

    def _steps(self, frames: list[Frame], tag: int) -> list[tuple[int, int]]:
        """Each frame's node and line. Empty for tbprof's own work."""
        if self._agent.own_code.is_at_work(reversed(frames)):
            return []
        role, node, steps = _role(frames), -1, []
        for frame in frames:
            tag = self._agent.tags.get(frame.name, tag)
            if tag == PROFILER_TAG:  # such as a request to see whether the server is ready
                return []
            if tag == STARTUP_TAG and role == "main" and frame.name == "_find_and_load":
                tag = _IMPORTS_TAG
            if not frame.path.startswith(PACKAGE):
                node = self._node(node, self._number(frame), tag, role)
                steps.append((node, max(frame.line, 0)))
        if call := source.waits(frames[-1], self._agent.stdlib):
            name, _, line, path = model.waiting_in(call)
            steps.append((self._node(node, self._function(name, path, line), tag, role), 0))
        return steps

    def add(self, batch: SampleBatch, tag: int) -> None:
        """`tag` is for the frames that no activity encloses."""
        self._agent.catch_up()
        functions_before, nodes_before = len(self._functions), len(self._nodes)
        counts: Counter[int] = Counter()
        for frames, count in batch.stacks:
            if _is_torn(frames, self._agent.stdlib):
                self._failures += count
            elif steps := self._steps(frames, tag):
                counts[steps[-1][0]] += count
                self._lines.add(steps, count)
                self._busy += 0 if source.waits(frames[-1], self._agent.stdlib) else count
        self._writer.add("functions", rows=[(*key, 0) for key in list(self._functions)[functions_before:]])
        costs = [(node, count * self._interval) for node, count in counts.items()]
        tree = {"nodes": list(self._nodes)[nodes_before:], "costs": costs, "sites": self._lines.take_changed()}
        self._writer.add("stacks", columns=["wall"], **tree, running=[], time=time.monotonic_ns())
        self.samples += counts.total()
        self._failures += batch.failures
        self._fell_behind |= batch.fell_behind
        self._flush()

    def note(self, text: str) -> None:
        self._writer.add("note", topic="sampling", text=text)
        self._flush()

    def close(self) -> None:
        self._agent.catch_up()
        if deep := self._agent.time_too_deep / model.NANOSECONDS:
            self.note(
                f"About {deep:.1f} s went unsampled, while process {self._pid} had a stack over {DEEPEST_STACK:,} "
                "frames deep. py-spy can then read no thread, and that time is missing, or charged to what ran next. "
                "Use `tbprof both`."
            )
        else:
            self._tell_of_failures()
        for path, duration in self._agent.time_in_unreadable_file.most_common(1):
            self.note(
                f"py-spy leaves out files whose path is not UTF-8. One, {os.fsencode(path)!r}, ran for about "
                f"{duration / model.NANOSECONDS:.1f} s. Their time is missing, or charged to their callers. "
                "Rename the folder or file, or use `tbprof both`."
            )

    def _tell_of_failures(self) -> None:
        if self._fell_behind:
            # Only an agent can rule the second cause out.
            other = "" if self._agent.is_real else f", unless a stack was over {DEEPEST_STACK:,} frames deep"
            self.note(f"py-spy fell more than a second behind, which distorts the shares. Give a lower --rate{other}.")
        # A read fails when a stack changes under it, so every failure comes out of the time spent working.
        wanted = self._busy + self._failures
        if self._failures >= max(_FAILURES_WORTH_TELLING * wanted, _FEWEST_FAILURES_TOLD):
            self.note(
                f"py-spy missed at least {self._failures / wanted:.0%} of the work of process {self._pid}, so times "
                "are too low, most of all in code that makes many short calls. `tbprof both` misses none."
            )

    def _flush(self) -> None:
        self._writer.flush()
        if self._writer.error is not None:
            handshake.report_write_error(str(self._journal.parent), self._pid, self._writer.error.errno or 0)
