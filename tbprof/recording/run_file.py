"""Reads the file in which tbprof itself describes a run."""

import time
from pathlib import Path

from tbprof.model import ClockReading, WallClock
from tbprof.recording import store, version_1
from tbprof.recording.records import DamagedError, read_records
from tbprof.recording.steps import process_files
from tbprof.recording.writer import RUN_FILE

_SECONDS_IN_A_DAY = 86400


class RunFile:
    """Its moments are on the recording's monotonic clock."""

    def __init__(self, folder: Path) -> None:
        self.folder, path = folder, folder / RUN_FILE
        # Asked first: a run that ends in the meantime must not look as if it had been killed.
        live = store.is_live(folder)
        self.records = [record for _, record in read_records(path)]
        if not self.records or self.records[0]["type"] != "run":
            raise DamagedError(path, None, "it does not begin with a run record" if self.records else "it is empty")
        self.header = run = self.records[0]
        self.records += version_1.implied_by(run)
        self.measures = tuple(dict.fromkeys(run["clocks"] + run.get("measures", [])))
        has_clocks = self.measures and run["clocks"] in ([], ["wall"], ["cpu"], ["wall", "cpu"])
        if not has_clocks or not 0 <= run["started"] < 1e11:
            raise DamagedError(path, 1, "its run record has no valid clocks or start")
        self.start: int = run["time"]
        self._ended = next((record["time"] for record in self.records if record["type"] == "ended"), None)
        self.live = live and self._ended is None
        self.clock = self._clock()

    def _clock(self) -> WallClock | None:
        readings = sorted(
            ClockReading(record["time"], record["epoch"], record["utc_offset"], record["zone"])
            for record in self.records
            if record["type"] == "clock"
        )
        if any(abs(reading.utc_offset) >= _SECONDS_IN_A_DAY for reading in readings):
            raise DamagedError(self.folder / RUN_FILE, None, "a clock record has no valid 'utc_offset'")
        return WallClock(tuple(readings)) if readings else None

    def end(self) -> int:
        """So far, if it is still going."""
        if self.live:
            return time.monotonic_ns()
        if self._ended is not None:
            return int(self._ended)
        ends = (files.orderly_end() or files.last_moment() for files in process_files(self.folder))
        return max(ends, default=self.start)
