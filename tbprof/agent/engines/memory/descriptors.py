"""Keeps memray's descriptors open in a program that closes them all, as a daemon does.

memray would otherwise read from, and write its capture over, the files that next got those numbers.
"""

from __future__ import annotations

import errno
import os
from collections.abc import Callable

from tbprof.agent import isolation, patching

_close, _close_range = isolation.programs_own(os).close, isolation.programs_own(os).closerange


def _is_open(descriptor: int) -> bool:
    try:
        os.fstat(descriptor)
    except OSError:
        return False
    return True


def _open_now() -> set[int]:
    # The listing includes the descriptor that was used to read it, which is closed by now.
    return set(filter(_is_open, map(int, os.listdir("/dev/fd"))))


class Descriptors:
    def __init__(self) -> None:
        self._kept: set[int] = set()
        patching.replace_builtin(os, "close", self._close)
        patching.replace_builtin(os, "closerange", self._close_range)

    def keep_those_of(self, opening: Callable[[], None]) -> None:
        """Call `opening`, and protect the descriptors that it opens. Only safe while the program has one thread."""
        before = _open_now()
        try:
            opening()
        finally:
            self._kept = _open_now() - before

    def forget_closed(self) -> None:
        """Stop protecting the descriptors that memray has closed, as the program may get those numbers next."""
        self._kept = set(filter(_is_open, self._kept))

    def close_inherited(self) -> None:
        """In a forked child, where memray never touches its parent's again."""
        while self._kept:
            _close(self._kept.pop())

    def _close(self, fd: int) -> None:
        if fd in self._kept:  # unprofiled, it would not be open
            raise OSError(errno.EBADF, os.strerror(errno.EBADF))
        _close(fd)

    def _close_range(self, low: int, high: int, /) -> None:
        for kept in sorted(self._kept):
            if low <= kept < high:
                if low < kept:  # some versions of Python take an empty range for all descriptors
                    _close_range(low, kept)
                low = kept + 1
        if low < high:
            _close_range(low, high)
