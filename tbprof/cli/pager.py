"""Showing text: in a pager on a terminal, and plainly anywhere else."""

import contextlib
import errno
import os
import shlex
import shutil
import signal
import subprocess
import sys

from tbprof.errors import UserError
from tbprof.render.style import Style
from tbprof.signals import handling


def _pager_command() -> list[str] | None:
    if not sys.stdout.isatty() or os.environ.get("TERM") == "dumb":
        return None
    chosen = os.environ.get("PAGER", "less")
    try:
        words = shlex.split(chosen)
    except ValueError:
        return None
    if not words or not ("=" in words[0] or shutil.which(words[0])):
        return None
    # As a flag, since a LESS variable of the user's own would take the place of ours.
    flags = " -S -R" if os.path.basename(words[0]) == "less" and "|" not in chosen else ""
    return ["/bin/sh", "-c", chosen + flags]


class Screen:
    def __init__(self, *, no_pager: bool) -> None:
        self._pager = None if no_pager else _pager_command()
        shows_colour = self._pager is not None and self._pager[-1].endswith(" -R")
        self.style = Style(colour=shows_colour and not os.environ.get("NO_COLOR"))

    def show(self, text: str) -> None:
        data = text.encode(sys.stdout.encoding or "utf-8", "backslashreplace")
        if self._pager is None:
            _print(data)
            return
        # Ctrl-C is the pager's to handle. A handler, unlike SIG_IGN, is not passed on to it.
        with handling([signal.SIGINT], lambda number, frame: None), contextlib.suppress(BrokenPipeError):
            subprocess.run(self._pager, input=data)


def _print(data: bytes) -> None:
    """A reader that has left, as `head` does, or a terminal that has hung up, is no fault of the run."""
    try:
        sys.stdout.flush()
        while data:
            data = data[os.write(sys.stdout.fileno(), data) :]
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EIO):
            raise UserError(f"cannot write to standard output: {error.strerror}") from error
