"""Tells a signal that was sent to the whole process group from one that was sent to tbprof alone.

The server is in tbprof's group, so that the terminal and job control work as usual. It gets the group's signals
directly, and tbprof must pass on only the others. A signal does not say which kind it is. So a third process in the
group, the witness, reports whether it got the signal too.
"""

import contextlib
import signal
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from tbprof.supervise import process_tree


class Witness:
    def __init__(self, signals: Iterable[int]) -> None:
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signals)
        try:
            # Run from its own folder, which keeps the script's path out of what `pkill -f tbprof` matches.
            self._process = process_tree.start_child(
                [sys.executable, "-I", "-S", "witness_process.py"],
                cwd=Path(__file__).parent,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _tell(self, question: str, number: int) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(OSError):
            self._process.stdin.write(f"{question} {number}\n".encode())

    def guard(self, server: int) -> None:
        self._tell("guard", server)

    def saw(self, number: int) -> bool:
        assert self._process.stdout is not None
        self._tell("saw", number)
        return self._process.stdout.read(1) == b"y"

    def dismiss(self) -> None:
        self._process.kill()
        self._process.communicate()
        process_tree.forget_child(self._process)
