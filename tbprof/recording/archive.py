"""Keeps a long run's recording small, and its report quick. tbprof does this, so that the server pays nothing.

1. A full spool is compressed into an archive, and emptied for the server to use again.
2. The oldest steps are added to the totals, once there are too many for a quick report.
3. Steps that are in the totals are deleted, oldest first, once the recording is larger than `--keep`.

Each new file is whole before an old one goes, so a kill at any moment loses nothing and counts nothing twice.
"""

import gzip
import io
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from tbprof.files import write_atomically
from tbprof.model import NANOSECONDS, Profile
from tbprof.recording import store
from tbprof.recording.load import load_steps
from tbprof.recording.records import numbered_lines, read_lines
from tbprof.recording.run_file import RunFile
from tbprof.recording.step_writer import SPOOL_SUFFIXES
from tbprof.recording.steps import Period, ProcessFiles, StepReader, archive_path, process_files, steps_in
from tbprof.recording.totals import add_up
from tbprof.recording.totals_file import ALL_STEPS, Coverage, read_coverage, read_totals, write_totals

DEFAULT_KEEP = 10**9
# In compressed bytes, of which a request takes about 40.
MOST_DETAIL = 16 * 10**6  # that is not in the totals
BATCH = 4 * 10**6  # that is added to them at once
RECENT = 600 * NANOSECONDS  # findings always cover this much, if --keep allows
_COMPRESSION = 4  # about
_NOT_WITHIN_KEEP = (
    "The recording is larger than --keep, as the names of the program's functions and stacks, and the totals, need "
    "most of that alone. Give a larger --keep."
)


def spool_size(keep: int) -> int:
    """Each process can have three times this on disk uncompressed."""
    return min(max(keep // 128, 16_000), 4 * 10**6)


class _Piece(NamedTuple):
    """What can be deleted at once: an archive, or the other files of a process that has ended."""

    end: int
    is_rest: bool
    process: str
    size: int
    paths: list[Path]

    @property
    def weight(self) -> int:
        return self.size // _COMPRESSION if self.is_rest else self.size

    def is_in(self, coverage: Coverage) -> bool:
        summed = coverage.summed.get(self.process, 0)
        return summed == ALL_STEPS if self.is_rest else summed >= self.end


def _archive(process: Path, spool: Path) -> None:
    # A link is never followed, as the server may run as a user who has fewer rights than tbprof.
    with open(os.open(spool, os.O_RDWR | os.O_NOFOLLOW), "rb+") as file:
        content = file.read()
        steps = list(steps_in(spool, numbered_lines(spool, io.BytesIO(content))))
        write_atomically(archive_path(process, steps[0]["start"], steps[-1]["end"]), gzip.compress(content, 5))
        file.truncate(0)


def _full_spool(files: ProcessFiles) -> Path | None:
    """The server leaves one spool for the other only when that is empty. So of two that have steps, one is full."""
    if len(files.spools) < 2 or not all(path.stat().st_size for path in files.spools):
        return None
    firsts = ((next(steps_in(path, read_lines(path)), None), path) for path in files.spools)
    return min(((step["start"], path) for step, path in firsts if step), default=(0, None))[1]


def _up_to(pieces: list[_Piece], amount: float, measure: Callable[[_Piece], int]) -> Iterator[_Piece]:
    for piece in pieces:
        if amount <= 0:
            return
        amount -= measure(piece)
        yield piece


class Archivist:
    def __init__(self, recording: Path, keep: int, is_alive: Callable[[int], bool]) -> None:
        self._recording, self._keep, self._is_alive = recording, keep, is_alive
        self._coverage = read_coverage(recording)
        self._ended: dict[str, int] = {}  # the last moment of each process that has
        self._sizes: dict[str, int] = {}  # of the files that no longer change, as a week has thousands

    def _final_size(self, path: Path) -> int:
        return self._sizes.get(path.name) or self._sizes.setdefault(path.name, path.stat().st_size)

    def _whole_size(self) -> int:
        """Without the file that `tbprof memory` has beside the recording until a process ends."""
        with os.scandir(self._recording) as entries:
            ours = (entry for entry in entries if entry.name.endswith((".jsonl", ".gz", *SPOOL_SUFFIXES)))
            return sum(self._sizes.get(entry.name) or entry.stat().st_size for entry in ours)

    def _note_endings(self, processes: list[ProcessFiles]) -> None:
        # An exec keeps the pid, and begins a new file.
        newest = {files.pid: files for files in sorted(processes, key=lambda files: files.start)}
        for files in processes:
            if files.name in self._ended:
                continue
            if files.orderly_end() or newest[files.pid] is not files or not self._is_alive(files.pid):
                self._ended[files.name] = files.last_moment()

    def _pieces(self, processes: list[ProcessFiles], run: RunFile) -> list[_Piece]:
        pieces = []
        # The processes that the run ended with keep their files, which define what their latest steps refer to.
        latest = max(moment for files in processes for moment in (files.start, *(each.end for each in files.archives)))
        for files in processes:
            for archive in files.archives:
                size = self._final_size(archive.path)
                pieces.append(_Piece(archive.end, False, files.name, size, [archive.path]))
            # What `tbprof memory` measures at a process's end has no place in the totals.
            if self._ended.get(files.name, latest) < latest and run.header["clocks"]:
                paths = [*files.spools, files.path]
                size = sum(map(self._final_size, paths))
                pieces.append(_Piece(self._ended[files.name], True, files.name, size, paths))
        return sorted(pieces)

    def _new_totals(self, processes: list[ProcessFiles], run: RunFile, due: list[_Piece]) -> tuple[Profile, Coverage]:
        """The totals with every process's steps up to the end of those pieces."""
        old, until = self._coverage, max(piece.end for piece in due)
        over = {piece.process for piece in due if piece.is_rest}
        parts = [read_totals(self._recording, run.header["mode"])] if old.summed_until else []
        summed = {files.name: old.summed[files.name] for files in processes if files.name in old.summed}
        readers = []
        for files in processes:
            if files.start < until and summed.get(files.name) != ALL_STEPS:
                is_over = files.name in over
                period = Period() if is_over else Period(until=until)
                readers.append(StepReader(files, period, summed.get(files.name, 0), open_step=is_over))
        parts.append(load_steps(run, readers, run.start, is_part=True))
        parts[-1].notes = [note for note in parts[-1].notes if note.topic not in ("live", "silent", "missing")]
        for reader in readers:
            if reader.takes_open_step:
                summed[reader.files.name] = ALL_STEPS
            elif reader.span:
                summed[reader.files.name] = reader.span[1]
        running = {files.pid for files in processes if summed.get(files.name) != ALL_STEPS}
        return add_up(parts, running), Coverage(max(until, old.summed_until), old.kept_since, summed)

    def _replace(self, doomed: list[_Piece], totals: Profile, coverage: Coverage) -> None:
        doomed = [piece for piece in doomed if piece.is_in(coverage)]
        coverage = coverage._replace(kept_since=max([coverage.kept_since, *(piece.end for piece in doomed)]))
        with store.files_in_place(self._recording, to_move_them=True):
            write_totals(self._recording, totals, coverage)
            self._coverage = coverage
            for path in (path for piece in doomed for path in piece.paths):
                path.unlink()
                del self._sizes[path.name]
        for name in (piece.process for piece in doomed if piece.is_rest):
            del self._ended[name]

    def tidy(self, *, is_last: bool = False) -> str | None:
        """Do whatever is due. Returns a sentence for the user if the recording cannot be kept within its limit.

        The last time, somebody is waiting for the report, so only the limit counts.
        """
        processes = process_files(self._recording)
        full = [(files, _full_spool(files)) for files in processes if files.name not in self._ended]
        if any(spool for _, spool in full):
            with store.files_in_place(self._recording, to_move_them=True):
                for files, spool in full:
                    if spool:
                        _archive(files.path, spool)
            processes = process_files(self._recording)
        size = self._whole_size()
        if size <= (self._keep if is_last else min(self._keep, MOST_DETAIL)) or not processes:
            return None

        self._note_endings(processes)
        run = RunFile(self._recording)
        pieces = self._pieces(processes, run)
        # The latest detail is what people ask about, so a quarter of the limit is left for it whatever the rest takes.
        excess = min(size - self._keep, sum(piece.size for piece in pieces) - self._keep // 4)
        room = min(self._keep // 10, BATCH)  # so that this need not be done again at once
        doomed = list(_up_to(pieces, excess + room if excess > 0 else 0, lambda piece: piece.size))
        detail = [piece for piece in pieces if not piece.is_in(self._coverage)]
        too_many = sum(piece.weight for piece in detail) > MOST_DETAIL and not is_last
        old = [piece for piece in detail if piece.end < detail[-1].end - RECENT]
        due = [*doomed, *_up_to(old, BATCH * too_many, lambda piece: piece.weight)]
        if due:
            self._replace(doomed, *self._new_totals(processes, run, due))
        return _NOT_WITHIN_KEEP if size > self._keep and excess < size - self._keep else None
