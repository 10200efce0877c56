"""Finds a process's files, and reads its definitions and those of its steps that are wanted.

The lines of other steps are never parsed, and an archive that has no wanted step is never opened. So reading a window
takes time in proportion to the window.
"""

import io
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tbprof.errors import UserError
from tbprof.recording.records import Record, numbered_lines, parse_line, read_lines
from tbprof.recording.step_writer import BY_TIME, SPOOL_SUFFIXES, STEP_NANOSECONDS

_PROCESS_FILE = re.compile(r"(\d[^.]*)\.jsonl")
_ARCHIVE = re.compile(r"(\d[^.]*)\.(\d+)-(\d+)\.jsonl\.gz")
_KIND = re.compile(rb'\{"type": ?"(\w+)"')
_STEP = b"step"
_BY_TIME = frozenset(kind.encode() for kind in BY_TIME)
_LAST_BYTES = 1024

_Lines = Iterable[tuple[int, bytes]]


class Period(NamedTuple):
    """Between two moments of the recording's monotonic clock."""

    since: float = -math.inf
    until: float = math.inf

    def takes(self, start: int, end: int) -> bool:
        """A step goes to the period that has most of it, so periods that follow one another share none.

        The exception is a step that grew long, as the server was stalled. Every period that it covers shows it.
        """
        overlap = min(end, self.until) - max(start, self.since)
        in_the_middle = self.since <= (start + end) // 2 < self.until
        return in_the_middle or overlap >= min(STEP_NANOSECONDS, self.until - self.since)


class Archive(NamedTuple):
    """A compressed run of steps."""

    start: int
    end: int
    path: Path


def archive_path(process_file: Path, start: int, end: int) -> Path:
    return process_file.with_suffix(f".{start}-{end}.jsonl.gz")


def last_record(path: Path) -> Record | None:
    """If it is short and whole."""
    try:
        with path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _LAST_BYTES, 0))
            lines = file.read().splitlines(keepends=True)
        return parse_line(path, 0, lines[-1]) if lines else None
    except (OSError, UserError):
        return None


def steps_in(path: Path, lines: _Lines) -> Iterator[Record]:
    for number, line in lines:
        if (kind := _KIND.match(line)) and kind[1] == _STEP and (step := parse_line(path, number, line)):
            yield step


class ProcessFiles(NamedTuple):
    path: Path  # of its own file
    archives: list[Archive]  # in order
    spools: list[Path]

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def pid(self) -> int:
        number = self.name.partition("-")[0]
        return int(number) if number.isdecimal() else 0

    @property
    def start(self) -> int:
        moment = self.name.partition("-")[2]
        return int(moment) if moment.isdecimal() else 0

    def orderly_end(self) -> int | None:
        record = last_record(self.path)
        return record["time"] if record and record["type"] == "end" else None

    def last_moment(self) -> int:
        """The end of its last whole step."""
        ends: list[int] = [step["end"] for path in self.spools for step in steps_in(path, read_lines(path))]
        ends += [archive.end for archive in self.archives]
        return max(ends or [self.start, *(step["end"] for step in steps_in(self.path, read_lines(self.path)))])

    def may_have(self, period: Period) -> bool:
        if self.start >= period.until:
            return False
        return period.since == -math.inf or (self.orderly_end() or math.inf) + STEP_NANOSECONDS > period.since


def process_files(recording: Path) -> list[ProcessFiles]:
    try:
        names = set(os.listdir(recording))
    except OSError as error:
        raise UserError(f"cannot read {recording}: {error.strerror}") from error
    archives: dict[str, list[Archive]] = defaultdict(list)
    for found in filter(None, map(_ARCHIVE.fullmatch, names)):
        archives[found[1]].append(Archive(int(found[2]), int(found[3]), recording / found[0]))
    return [
        ProcessFiles(
            recording / found[0],
            sorted(archives[found[1]]),
            [recording / name for suffix in SPOOL_SUFFIXES if (name := found[1] + suffix) in names],
        )
        for found in filter(None, map(_PROCESS_FILE.fullmatch, sorted(names)))
    ]


class StepReader:
    """Iterate over it once, for each record with its file and line number."""

    def __init__(self, files: ProcessFiles, period: Period, after: int = 0, *, open_step: bool = True) -> None:
        """Leaves out the steps that began before `after`. The `open_step` is a last one that has no `step` record."""
        self.files = files
        self.period, self.takes_open_step = period, open_step
        self._reached = after
        self._by_time = _BY_TIME - {_STEP}
        self._waiting: list[tuple[Path, int, bytes]] = []
        self.span: tuple[int, int] | None = None  # of the steps that were read
        self.last_step_end: int | None = None  # as far as it has come, whether or not that step was wanted
        self.reached_the_last = True  # no later step was left out

    def _spools(self) -> list[tuple[Path, bytes]]:
        """The older first."""

        def start(spool: tuple[Path, bytes]) -> float:
            steps = steps_in(spool[0], numbered_lines(spool[0], io.BytesIO(spool[1])))
            return next((step["start"] for step in steps), math.inf)

        spools = [(path, b"".join(line for _, line in read_lines(path))) for path in self.files.spools]
        return sorted(spools, key=start)

    def _close_step(self, start: int, end: int) -> Iterator[tuple[Path, int, Record]]:
        lines, self._waiting = self._waiting, []
        # A step is in two files if tbprof was killed, or the recording copied, just as a spool was being archived.
        if start < self._reached:
            return
        if not self.period.takes(start, end):
            self.reached_the_last = start < self.period.since
        else:
            self.span = (self.span[0] if self.span else start, end)
            for path, number, line in lines:
                if record := parse_line(path, number, line):
                    yield path, number, record
        self._reached = end

    def _read(self, path: Path, lines: _Lines) -> Iterator[tuple[Path, int, Record]]:
        for number, line in lines:
            if (kind := _KIND.match(line)) and kind[1] in self._by_time:
                self._waiting.append((path, number, line))
            elif record := parse_line(path, number, line):
                if record["type"] == "step":
                    self.last_step_end = record["end"]
                    yield from self._close_step(record["start"], record["end"])
                    continue
                if record["type"] == "process" and record.get("version") in (1, 2):
                    self._by_time = frozenset()  # they have no steps
                yield path, number, record

    def __iter__(self) -> Iterator[tuple[Path, int, Record]]:
        # Read first, as a live process may go on to write steps whose definitions came too late to be read.
        spools = self._spools()
        yield from self._read(self.files.path, read_lines(self.files.path))
        for start, end, path in self.files.archives:
            if start >= self.period.until:
                self.reached_the_last = False
                return
            if end > max(self.period.since, self._reached):
                yield from self._read(path, read_lines(path))
            self._reached = max(self._reached, end)
        for path, content in spools:
            yield from self._read(path, numbered_lines(path, io.BytesIO(content)))
        if self._waiting and self.takes_open_step:
            start = max(self._reached, self.files.start)
            yield from self._close_step(start, start + 1)
