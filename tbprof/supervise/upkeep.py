"""Looks after a recording while its run lasts: notes jumps of the clock, and keeps the files within `--keep`."""

import contextlib
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from tbprof.errors import UserError
from tbprof.recording import store
from tbprof.recording.archive import Archivist
from tbprof.recording.clock_watch import ClockWatch, read_clock
from tbprof.recording.writer import Writer
from tbprof.terminal import say

_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 10
_FASTEST_GROWTH = 10**6  # bytes a second


class _Upkeep:
    def __init__(self, recording: Path, log: Writer, keep: int) -> None:
        self._log, self._clock = log, ClockWatch(log)
        self._archivist = Archivist(recording, keep, psutil.pid_exists)
        # Often enough that the recording passes its limit by no more than 2%.
        self._seconds_between = min(keep / 50 / _FASTEST_GROWTH, _LONGEST_PAUSE_SECONDS)
        self._told: set[str] = set()
        self.stopping = threading.Event()
        self._clock.note(read_clock())

    def _tell(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            say(text)
            self._log.add("note", topic="keep", text=text)
            self._log.flush()

    def tidy(self, *, is_last: bool = False) -> None:
        try:
            if shortfall := self._archivist.tidy(is_last=is_last):
                self._tell(shortfall)
        except (UserError, OSError) as error:
            if Path(self._log.path).exists():  # or else it has been deleted, which the runner tells
                reason = error.strerror if isinstance(error, OSError) else error
                self._tell(f"The recording may outgrow --keep, as its old steps could not be put away: {reason}.")

    def run(self) -> None:
        tidied = time.monotonic()
        while not self.stopping.wait(_PAUSE_SECONDS):
            self._clock.note(read_clock())
            if time.monotonic() - tidied >= self._seconds_between:
                self.tidy()
                tidied = time.monotonic()


@contextlib.contextmanager
def looked_after(recording: Path, log: Writer, keep: int) -> Iterator[None]:
    """The block is the run, which readers can tell is live."""
    upkeep = _Upkeep(recording, log, keep)
    # A thread of its own, as adding up old steps takes seconds, and signals must be passed on at once.
    thread = threading.Thread(target=upkeep.run, name="upkeep", daemon=True)
    with store.marked_live(recording):
        thread.start()
        try:
            yield
        finally:
            upkeep.stopping.set()
            thread.join()
        upkeep.tidy(is_last=True)
