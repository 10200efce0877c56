"""This process's file in the recording, and the rows that wait to be written to it."""

from __future__ import annotations

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from typing import Any

from tbprof.recording import clock, handshake
from tbprof.recording.masking import commands
from tbprof.recording.step_writer import StepWriter
from tbprof.recording.writer import FORMAT_VERSION, Writer

Row = tuple[object, ...]

_queues: dict[str, deque[Row]] = {"threads": deque(), "requests": deque(), "events": deque()}
# Cheap and silent enough for the program's threads. The heartbeat does the encoding and the writing.
# Call them through the module: while the journal is closed, they drop their rows.
add_thread = add_request = add_event = _drop = partial(deque[Row](maxlen=0).append)

is_open = False
serial = 0  # changes with each beginning, after which all must be described anew
listeners: list[Callable[[str, dict[str, Any]], None]] = []  # each is given the kind and the fields of every record
recording = ""
header: dict[str, Any] = {}  # the fields of the `process` record
_argv = commands.mask_words(sys.orig_argv)  # now, while its files are where it says
_writer = StepWriter(os.devnull, 0)
_unit_columns: tuple[str, ...] = ()
_takes_units = True


def begin(folder: str, unit_columns: tuple[str, ...] = (), *, spool_size: int = 0, forked: bool = False) -> None:
    """With no `folder`, only the listeners get the records.

    `unit_columns` names the figures that may follow the fixed fields of a `requests` row.
    """
    global recording, header, is_open, serial, _writer, _unit_columns, add_thread, add_request, add_event
    abandon()
    recording, _unit_columns, is_open, serial = folder, unit_columns, True, serial + 1
    add_thread, add_request, add_event = (partial(queue.append) for queue in _queues.values())
    pid, moment = os.getpid(), clock.monotonic_ns()
    # An exec keeps the pid, so the pid alone would not make the name unique.
    _writer = StepWriter(os.path.join(folder, f"{pid}-{moment}.jsonl") if folder else os.devnull, moment, spool_size)
    header = {
        "version": FORMAT_VERSION,
        "pid": pid,
        "parent": os.getppid(),
        "time": moment,
        "forked": forked,
        "argv": _argv,
        "python": sys.version.split()[0],
        "executable": sys.executable,
        "stdlib": os.path.dirname(os.__file__),
    }
    add("process", **header)
    flush()


def drop_rows() -> None:
    """From now on, as there is no heartbeat to write them."""
    global is_open, add_thread, add_request, add_event
    is_open = False
    add_thread = add_request = add_event = _drop


def abandon() -> None:
    """Write nothing more. The session has stopped, or this is a forked child, and the file is its parent's."""
    global _writer, _takes_units
    drop_rows()
    _writer, _takes_units = StepWriter(os.devnull, 0), True
    for queue in _queues.values():
        queue.clear()


def path() -> str:
    return _writer.path


def files() -> list[str]:
    return _writer.files()


def step_is_due() -> bool:
    return _writer.path != os.devnull and clock.monotonic_ns() >= _writer.step_due


def end_step() -> None:
    """What has been added since the last one belongs to the time since then."""
    _gather()
    _writer.end_step(clock.monotonic_ns())
    flush()


def add(kind: str, /, **fields: object) -> None:
    if _writer.path != os.devnull:
        _writer.add(kind, **fields)
    for listener in listeners:
        listener(kind, fields)


def note(topic: str, text: str) -> None:
    """Tell the report's reader of a limit that this process ran into."""
    add("note", topic=topic, text=text)


def note_in_parents_file(topic: str, text: str) -> None:
    """For a forked child that will have no file. The rows that wait here are the parent's to write."""
    writer = Writer(_writer.path)
    writer.add("note", topic=topic, text=text)
    writer.flush()


def mark(name: str, **fields: object) -> None:
    """Record a milestone at once, as the runner may be waiting for it."""
    add("mark", name=name, time=clock.monotonic_ns(), **fields)
    flush()


def end_units() -> None:
    """Other threads go on serving while the profile is saved. Those units would have no calls, so they are left out."""
    global _takes_units
    _gather()
    _takes_units = False


def unit_records(units: list[Any]) -> Iterator[dict[str, Any]]:
    """Each is its fixed fields, the split of its time, its delay, the queue that it came through, and its waits."""
    # A unit that has no account lacks the split.
    for has_split, group in groupby(units, lambda unit: bool(unit[1])):
        alike = list(group)
        waited_in = list({queue: None for *_, waits in alike for queue in waits})
        rows = [
            (*fields, *split, delay, entry.describe() if entry else -1, *[waits.get(queue, 0) for queue in waited_in])
            for fields, split, delay, entry, waits in alike
        ]
        names = (*_unit_columns * has_split, "delay", "entry", *(f"queue {queue.describe()}" for queue in waited_in))
        yield {"columns": names, "rows": rows}


def _gather() -> None:
    for kind, queue in _queues.items():
        rows = []
        try:
            for _ in range(len(queue)):
                rows.append(queue.popleft())
        except IndexError:  # another thread is flushing too
            pass
        if kind == "requests":
            for fields in unit_records(rows if _takes_units else []):
                add(kind, **fields)
        elif rows:
            add(kind, rows=rows)


def flush() -> None:
    _gather()
    sound = _writer.error is None
    _writer.flush()
    if sound and _writer.error is not None:
        handshake.report_write_error(recording, os.getpid(), _writer.error.errno or 0)
