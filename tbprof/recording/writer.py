"""Appends records to a recording file. Runs inside the server, so it needs the standard library alone."""

from __future__ import annotations

import errno
import json
import os
from _thread import RLock
from collections import deque
from os import close, write

from tbprof.recording import held_files

FORMAT_VERSION = 3
RUN_FILE = "run.jsonl"
# What an engine can know, as its `engine` record lists it.
PROCESS = "process"  # the roles of threads, collections, and resident memory
UNIT_TIME = "unit_time"  # where each unit's time went, with its awaits and the event loop's stalls
STATEMENTS = "statements"
GIL_WAITS = "gil_waits"
CALL_COUNTS = "call_counts"

IS_PROFILER, IS_GENERATOR, IS_COROUTINE = 1, 2, 4  # a function's flags
RAISED, EMPTY, UNFINISHED, INTERRUPTED, LONG_LIVED = 1, 2, 4, 8, 16  # a request's flags
BASE_TAG, STARTUP_TAG, PROFILER_TAG = 0, 1, 2  # the tags that need no "activity" record

# The program ran out of descriptors, or closed ours: the next flush may well succeed.
_PASSING_FAULTS = (errno.EMFILE, errno.ENFILE, errno.EBADF)


class Writer:
    """Buffers records until `flush`. Never raises: a fault is kept in `error`, and later records are dropped."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.error: OSError | None = None
        self.written = 0  # bytes
        self._records: deque[dict[str, object]] = deque()
        self._unwritten = b""
        self._lock = RLock()
        self._encode = json.JSONEncoder(separators=(",", ":")).encode

    @property
    def is_flushed(self) -> bool:
        return not (self._records or self._unwritten or self.error)

    def add(self, kind: str, /, **fields: object) -> None:
        if self.error is None:
            self._records.append({"type": kind, **fields})

    def flush(self) -> None:
        with self._lock:
            lines = []
            while self._records:
                lines.append(self._encode(self._records.popleft()) + "\n")
            self._unwritten += "".join(lines).encode("ascii")
            if not self._unwritten:
                return
            try:
                self._append()
            except OSError as error:
                if error.errno not in _PASSING_FAULTS:
                    # Writing on after a short write would leave a torn line in the middle of the file.
                    self.error = error
                    self._unwritten = b""

    def create(self) -> None:
        """Make the file now, rather than at the first flush."""
        try:
            self._append()
        except OSError as error:
            self.error = error

    def _append(self) -> None:
        # Opened anew unless it is still held, because a daemon may close every descriptor that it did not open.
        held = held_files.reach(self.path)
        descriptor = held if isinstance(held, int) else os.open(held, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
        try:
            while self._unwritten:
                count = write(descriptor, self._unwritten)
                self._unwritten = self._unwritten[count:]
                self.written += count
        finally:
            if descriptor != held:
                close(descriptor)
