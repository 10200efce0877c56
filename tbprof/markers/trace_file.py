"""A Chrome trace that grows as the program runs, and that forked processes share.

It is a bare array with the commas in front, which Perfetto loads before the closing bracket is there.
"""

from __future__ import annotations

import json
import os
import sys
from itertools import count

from tbprof.markers.run import Row
from tbprof.recording.masking import commands

_CLOSING = b"\n]\n"
_MARKER_SCOPES = {"global": "g", "process": "p"}
_THIRTY_ONE_BITS = 2**31 - 1  # Perfetto confuses larger thread ids
_async_ids = count(1)


def _process_name() -> str:
    pid, name = os.getpid(), json.dumps(commands.describe(sys.orig_argv))
    return f'{{"ph":"M","name":"process_name","pid":{pid},"tid":{pid},"args":{{"name":{name}}}}}'


def encode(row: Row, pid: int, nested: bool) -> str:
    """Besides events, a row may be of kind "process" or "thread", to name one."""
    kind, name, thread, start, duration, domain, value, scope = row
    name, place = json.dumps(name), f'"pid":{pid},"tid":{thread & _THIRTY_ONE_BITS}'
    if kind == "process":
        return _process_name()
    if kind == "thread":
        return f'{{"ph":"M","name":"thread_name",{place},"args":{{"name":{name}}}}}'
    category = json.dumps(domain or kind)
    common = f'"cat":{category},"name":{name},{place}'
    if kind == "counter":
        # The id keeps apart the counters of one name in two domains.
        return f'{{"ph":"C",{common},"ts":{start / 1000},"id":{category},"args":{{{name}:{value}}}}}'
    if kind == "marker":
        return f'{{"ph":"i",{common},"ts":{start / 1000},"s":"{_MARKER_SCOPES.get(scope, "t")}"}}'
    details = f'"args":{{"kind":"{kind}"}}'
    if nested:
        return f'{{"ph":"X",{common},"ts":{start / 1000},"dur":{duration / 1000},{details}}}'
    # Perfetto drops a slice that crosses another on its thread, but gives an asynchronous one a track of its own.
    common += f',"id":"{pid}.{next(_async_ids)}"'
    return (
        f'{{"ph":"b",{common},"ts":{start / 1000},{details}}},\n{{"ph":"e",{common},"ts":{(start + duration) / 1000}}}'
    )


class TraceFile:
    def __init__(self, path: str) -> None:
        """Begin the file anew."""
        self.path = path
        self.creator = os.getpid()
        self.finished = False
        self._write([], close=False, anew=True)

    def append(self, events: list[str], *, close: bool = False) -> None:
        self._write(events, close=close, anew=False)
        self.finished = self.finished or close

    def _write(self, events: list[str], *, close: bool, anew: bool) -> None:
        # Opened each time, because a daemon may close every descriptor that it did not open.
        descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            os.lockf(descriptor, os.F_LOCK, 0)
            if anew:
                os.ftruncate(descriptor, 0)
            size = os.fstat(descriptor).st_size
            # If the parent has written the closing bracket already, a child that outlives it must write that again.
            closed = os.pread(descriptor, len(_CLOSING), max(size - len(_CLOSING), 0)) == _CLOSING
            end = size - len(_CLOSING) if closed else size
            text = ("" if size else f"[\n{_process_name()}") + "".join(f",\n{event}" for event in events)
            data = text.encode("ascii") + (_CLOSING if close or closed else b"")
            try:
                written = 0
                while written < len(data):
                    written += os.pwrite(descriptor, data[written:], end + written)
            except OSError:
                # Undo a partial write, as on a full disk, or the whole file would be unreadable.
                os.ftruncate(descriptor, size)
                if closed:
                    os.pwrite(descriptor, _CLOSING, end)
                raise
        finally:
            os.close(descriptor)
