"""Writes one process's records in steps of time. Runs inside the server, so it needs the standard library alone.

Definitions, such as functions and stacks, stay in the process's own file. What happened in a step goes there too at
first, and in a long run to two spool files in turn. tbprof empties a full spool from outside (`archive.py`). So the
server never creates, compresses or deletes a file, which it may no longer be allowed to do once it has given up root.
"""

from __future__ import annotations

import os
from _thread import RLock
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tbprof.recording import clock, held_files
from tbprof.recording.writer import Writer

STEP_NANOSECONDS = 2 * 10**9
# The records that belong to the step which the next `step` record ends. All others are definitions.
BY_TIME = frozenset({
    "answers", "jobs", "outbound",
    "calls", "events", "gil_holders", "hanging", "holders", "kept_units", "line_hits", "more_threads", "query_sums",
    "requests", "resident", "stacks", "stalls", "step", "urls",
})  # fmt: skip
SPOOL_SUFFIXES = (".spool-a", ".spool-b")
_DEFINED_THREADS = 1000  # enough for any pool. A server can also start a thread for each request

_Record = tuple[str, dict[str, Any]]


def spools_of(path: str) -> list[str]:
    return [os.path.splitext(path)[0] + suffix for suffix in SPOOL_SUFFIXES]


def _is_empty(path: str) -> bool:
    try:
        return not os.stat(held_files.reach(path)).st_size
    except OSError as error:
        return isinstance(error, FileNotFoundError)


class StepWriter:
    """Like Writer, it buffers records until `flush`, and never raises."""

    def __init__(self, path: str, start: int, spool_size: int = 0) -> None:
        """A spool is full at `spool_size` bytes. With 0, for a run that nobody looks after, there is only one file."""
        self.path = path
        self._definitions = self._steps = Writer(path)
        self._spools = deque(spools_of(path))  # the next one first
        self._spool_size = spool_size
        self._begin_step(start)
        self._records: deque[_Record] = deque()
        self._lock = RLock()
        self._threads = 0
        self._statements: dict[tuple[object, ...], int] = {}

    def _begin_step(self, start: int) -> None:
        # Steps end on the even seconds of the time of day. So do those of other processes, and most windows.
        self._start = start
        self.step_due = clock.monotonic_ns() + STEP_NANOSECONDS - clock.time_ns() % STEP_NANOSECONDS

    @property
    def error(self) -> OSError | None:
        return self._definitions.error or self._steps.error

    def add(self, kind: str, /, **fields: object) -> None:
        self._records.append((kind, fields))

    def end_step(self, end: int) -> None:
        self.add("step", start=self._start, end=end)
        self._begin_step(end)

    def files(self) -> list[str]:
        """Creates every file that it may come to write to, so that they can be held."""
        spools = list(self._spools) if self._spool_size else []
        for spool in filter(lambda path: not os.path.exists(path), spools):
            Writer(spool).create()
        return [self.path, *spools]

    def _split(self, kind: str, fields: dict[str, Any]) -> Iterator[_Record]:
        """Takes the definitions out of a record that has both."""
        if kind == "stacks":
            if fields["nodes"] or fields.get("sites"):
                yield "nodes", {"nodes": fields["nodes"], "sites": fields.get("sites", ())}
            yield kind, {name: value for name, value in fields.items() if name not in ("nodes", "sites")}
        elif kind == "listing":
            if fields["source"] or fields["executable"] or not fields["rows"]:
                yield kind, {**fields, "rows": ()}
            yield "line_hits", {name: fields[name] for name in ("name", "path", "line", "rows")}
        elif kind == "queries":
            yield from self._numbered_statements(fields["rows"])
        elif kind == "threads" and self._threads >= _DEFINED_THREADS:
            yield "more_threads", fields
        else:
            self._threads += len(fields["rows"]) if kind == "threads" else 0
            yield kind, fields

    def _numbered_statements(self, rows: Iterable[Sequence[Any]]) -> Iterator[_Record]:
        """A statement's text can take kilobytes, and most come again in every step."""
        known, count = self._statements, len(self._statements)
        sums = [(row[0], known.setdefault(tuple(row[1:5]), len(known)), *row[5:]) for row in rows]
        if len(known) > count:
            yield "statements", {"rows": list(known)[count:]}
        yield "query_sums", {"rows": sums}

    def _write(self) -> None:
        # A step must not reach the disk before the definitions that it refers to.
        self._definitions.flush()
        if self._definitions.is_flushed:
            self._steps.flush()

    def _change_spool_if_full(self) -> None:
        self._write()
        if 0 < self._spool_size <= self._steps.written and self._steps.is_flushed and _is_empty(self._spools[0]):
            for path in self.files():
                held_files.hold(path)
            self._steps = Writer(self._spools[0])
            self._spools.rotate()

    def flush(self) -> None:
        with self._lock:
            while self._records:
                record = self._records.popleft()
                for kind, fields in self._split(*record) if self.error is None else ():
                    (self._steps if kind in BY_TIME else self._definitions).add(kind, **fields)
                if record[0] == "step":
                    self._change_spool_if_full()
            self._write()
