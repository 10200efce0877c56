"""Keeping untrusted text inert on a terminal, and telling the user what tbprof is doing."""

import contextlib
import errno
import os
import sys
import threading
import time
from collections.abc import Iterator

from tbprof.errors import UserError

_PATIENCE = 1.0  # seconds
_TICK = 0.1
_ERASE_LINE = "\r\x1b[K"


def printable(text: str) -> str:
    """Spell out control characters, so that a name can neither drive the terminal nor break a table's row."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _write_error(text: str) -> None:
    # After a hang-up there is no terminal to write to, and the profile must still be saved.
    with contextlib.suppress(OSError):
        print(text, end="", file=sys.stderr, flush=True)


def say(message: str) -> None:
    """Write to stderr, as stdout belongs to the server and the report."""
    lines = "\n".join(printable(line) for line in message.split("\n"))
    with _progress_line.cleared():
        _write_error(f"tbprof: {lines}\n")


def encoded(text: str) -> bytes:
    return text.encode(sys.stdout.encoding or "utf-8", "backslashreplace")


def write_out(text: str) -> None:
    """A reader that has left, as `head` does, or a terminal that has hung up, is no fault of the run."""
    data = encoded(text)
    try:
        with _progress_line.cleared():
            sys.stdout.flush()
            while data:
                data = data[os.write(sys.stdout.fileno(), data) :]
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EIO):
            raise UserError(f"cannot write to standard output: {error.strerror}") from error


class _ProgressLine:
    """The last line of the terminal, which is written over, and erased before anything else is printed."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._text = ""

    def set(self, text: str) -> None:
        with self._lock:
            if text != self._text:
                self._text = text
                _write_error(_ERASE_LINE + text)

    @contextlib.contextmanager
    def cleared(self) -> Iterator[None]:
        with self._lock:
            self.set("")
            yield


_progress_line = _ProgressLine()


class Progress:
    """Says what tbprof is busy with, once that has taken a second. Set `stage` as the work goes on.

    A terminal gets one line that counts the seconds. A log gets a line for each stage, and goes by cpu time, so that
    what a small run prints does not depend on the machine's load.
    """

    def __init__(self, stage: str) -> None:
        self.stage = stage
        self._on_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._clock = time.monotonic if self._on_terminal else time.process_time
        self._began = self._clock()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._tell, name="progress", daemon=True)

    @property
    def is_slow(self) -> bool:
        return self._clock() - self._began >= _PATIENCE

    def _tell(self) -> None:
        told = ""
        while not self._done.wait(_TICK):
            if self.is_slow and self._on_terminal:
                _progress_line.set(f"tbprof: {self.stage} ({int(self._clock() - self._began)} s)")
            elif self.is_slow and self.stage != told:
                say(told := self.stage)

    def __enter__(self) -> "Progress":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
        _progress_line.set("")
