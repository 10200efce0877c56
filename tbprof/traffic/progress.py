"""Progress on stderr: one updating line on a terminal, a few lines in a pipe."""

import contextlib
import sys
import threading
import time

from tbprof.terminal import say

_LINES_IN_A_PIPE = 4
_REDRAW_SECONDS = 0.1
# Print the progress at least this often, however long a step takes.
_TERMINAL_SILENCE_SECONDS = 1.0
_PIPE_SILENCE_SECONDS = 10.0


class Progress:
    """Counts steps towards `total`, which may be set later. Use it with `with`."""

    def __init__(self, label: str, unit: str, total: int | None = None, *, only_if_slow: bool = False) -> None:
        self.total = total
        self._label = label
        self._unit = unit
        self._only_if_slow = only_if_slow
        self._done = 0
        self._on_terminal = sys.stderr.isatty()
        self._began = time.monotonic()
        self._shown_at: float | None = None
        self._last_said = 0
        self._over = threading.Event()
        self._showing = threading.Lock()
        self._ticker = threading.Thread(target=self._break_silences, name="tbprof-progress", daemon=True)

    def __enter__(self) -> "Progress":
        self._ticker.start()
        return self

    def __exit__(self, *_exception: object) -> None:
        self._over.set()
        self._ticker.join()
        if self._on_terminal and self._shown_at is not None:
            self._draw("")
        if self._done != self._last_said and not self._only_if_slow:
            say(self._text())

    def advance(self) -> None:
        self._done += 1
        if self._on_terminal:
            if self._shown_at is None or time.monotonic() - self._shown_at >= _REDRAW_SECONDS:
                self._show()
        elif self.total and self._share(self._done) > self._share(self._last_said):
            self._show()

    def reach(self, done: int, total: int | None) -> None:
        """Set the count without printing it. The next periodic line shows it."""
        self._done, self.total = done, total

    def _break_silences(self) -> None:
        longest = _TERMINAL_SILENCE_SECONDS if self._on_terminal else _PIPE_SILENCE_SECONDS

        def left() -> float:
            return (self._shown_at or self._began) + longest - time.monotonic()

        while not self._over.wait(max(left(), 0)):
            if left() <= 0:
                self._show(f", after {time.monotonic() - self._began:.0f} s")

    def _share(self, done: int) -> int:
        return done * _LINES_IN_A_PIPE // (self.total or 1)

    def _text(self) -> str:
        of_total = f" of {self.total:,}" if self.total else ""
        return f"{self._label}: {self._done:,}{of_total} {self._unit}"

    def _show(self, ending: str = "") -> None:
        with self._showing:
            self._shown_at = time.monotonic()
            if self._on_terminal:
                self._draw(f"tbprof: {self._text()}{ending}")
            else:
                self._last_said = self._done
                say(self._text() + ending)

    def _draw(self, line: str) -> None:
        with contextlib.suppress(OSError):
            # The cursor goes back to the margin, so that a line from the server overwrites ours.
            print(f"\x1b[K{line}\r", end="", file=sys.stderr, flush=True)
