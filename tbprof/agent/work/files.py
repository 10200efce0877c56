"""The size of a file that a server is about to send, found without changing the file.

Asking is not harmless: `fileno()` rolls a spooled file over to disk, and `seek` unpacks all of a compressed one.
"""

from __future__ import annotations

import io
import os
import stat
from collections.abc import Callable
from typing import Any

# Classes that only pass calls on to a file, and the attribute in which each keeps it.
_WRAPPERS = {"SpooledTemporaryFile": "_file", "_TemporaryFileWrapper": "file"}


def bytes_left(file: Any, offset: int | None = None) -> int | None:
    """From `offset`, or from where the file is now. None if only reading the file would tell."""
    while attribute := _WRAPPERS.get(type(file).__name__):
        file = getattr(file, attribute, None)
    kind = type(file)
    try:
        if kind is io.BytesIO:
            position, end = file.tell(), file.seek(0, io.SEEK_END)
            file.seek(position)
            return int(max(end - (position if offset is None else offset), 0))
        if kind is io.FileIO or (kind in (io.BufferedReader, io.BufferedRandom) and type(file.raw) is io.FileIO):
            status = os.fstat(file.fileno())
            start = int(file.tell()) if offset is None else offset
            return max(status.st_size - start, 0) if stat.S_ISREG(status.st_mode) else None
    except (OSError, ValueError):  # the server will complain of it
        pass
    return None


class Counted:
    """Stands in for a file of unknown size, and passes what is read from it to `count`."""

    __slots__ = ("_count", "_file", "_read_again")

    def __init__(self, file: Any, count: Callable[[bytes], None]) -> None:
        self._file, self._count = file, count
        self._read_again = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def seek(self, offset: int, *whence: int) -> Any:
        # waitress reads ahead, goes back, and then skips as much as it could send.
        before = self._file.tell()
        position = self._file.seek(offset, *whence)
        self._read_again += before - self._file.tell()
        return position

    def read(self, *size: int) -> bytes:
        chunk: bytes = self._file.read(*size)
        known = min(max(self._read_again, 0), len(chunk))
        self._read_again -= known
        self._count(chunk[known:])
        return chunk
