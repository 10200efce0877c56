"""Standard streams that were closed when tbprof started, as by `>&-`."""

import io
import os
import sys

from tbprof.errors import UserError


class _ClosedOutput(io.TextIOWrapper):
    def write(self, text: str) -> int:
        raise UserError("cannot write to standard output: it is closed")


def fill_closed_streams() -> None:
    """Give each closed standard stream a stand-in, or the next file that tbprof opens would take its number.

    A server does not inherit them, so it finds its streams closed, as it would unprofiled.
    """
    if sys.stdin is None:
        sys.stdin = open(os.devnull)  # noqa: SIM115
    if sys.stdout is None:
        sys.stdout = _ClosedOutput(open(os.devnull, "rb"))  # noqa: SIM115
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
