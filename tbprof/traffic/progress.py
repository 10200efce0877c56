"""Progress on stderr: one updating line on a terminal, a few lines in a pipe."""

import contextlib
import sys
import time

from tbprof.terminal import say

_LINES_IN_A_PIPE = 4
_REDRAW_SECONDS = 0.1


class Progress:
    """Counts steps towards `total`, which may be set later. Use it with `with`, from one thread at a time."""

    def __init__(self, label: str, unit: str, total: int | None = None) -> None:
        self.total = total
        self._label = label
        self._unit = unit
        self._done = 0
        self._on_terminal = sys.stderr.isatty()
        self._drawn_at = 0.0
        self._last_said = 0

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_exception: object) -> None:
        if self._on_terminal:
            self._draw("")
        if self._done != self._last_said:
            say(self._text())

    def advance(self) -> None:
        self._done += 1
        if self._on_terminal:
            if time.monotonic() - self._drawn_at >= _REDRAW_SECONDS:
                self._draw(f"tbprof: {self._text()}")
        elif self.total and self._share(self._done) > self._share(self._last_said):
            self._last_said = self._done
            say(self._text())

    def _share(self, done: int) -> int:
        return done * _LINES_IN_A_PIPE // (self.total or 1)

    def _text(self) -> str:
        of_total = f" of {self.total:,}" if self.total else ""
        return f"{self._label}: {self._done:,}{of_total} {self._unit}"

    def _draw(self, line: str) -> None:
        self._drawn_at = time.monotonic()
        with contextlib.suppress(OSError):
            # The cursor goes back to the margin, so that a line from the server overwrites ours.
            print(f"\x1b[K{line}\r", end="", file=sys.stderr, flush=True)
