"""Showing text: in a pager on a terminal, and plainly anywhere else."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys

from tbprof.render.style import Style
from tbprof.signals import handling
from tbprof.terminal import encoded, write_out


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
    # Given as flags, because the user may have a LESS variable, which would replace ours.
    flags = " -S -R" if os.path.basename(words[0]) == "less" and "|" not in chosen else ""
    return ["/bin/sh", "-c", chosen + flags]


class Screen:
    def __init__(self, *, no_pager: bool) -> None:
        self._pager = None if no_pager else _pager_command()
        shows_colour = self._pager is not None and self._pager[-1].endswith(" -R")
        self.style = Style(colour=shows_colour and not os.environ.get("NO_COLOR"))

    def show(self, text: str, printed: str = "") -> None:
        """`printed` is the start of the text, if that is on standard output already."""
        if self._pager is None:
            write_out(text.removeprefix(printed))
            return
        # Ctrl-C is the pager's to handle. A handler, unlike SIG_IGN, is not passed on to it.
        with handling([signal.SIGINT], lambda number, frame: None), contextlib.suppress(BrokenPipeError):
            subprocess.run(self._pager, input=encoded(text))
