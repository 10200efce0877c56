"""Keeps a process's own files within its reach when it can no longer open them.

It may run out of descriptors, or give up root.
"""

from __future__ import annotations

import fcntl
import os
import resource

_MOST_HELD = 5
_held: dict[str, tuple[int, os.stat_result]] = {}


def _out_of_the_way(descriptor: int) -> int:
    """Move it to a high number, so that the program's files get the numbers that they always do."""
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        moved = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, (limit if 0 < limit < 1024 else 1024) - _MOST_HELD)
    except OSError:
        return descriptor
    os.close(descriptor)
    return moved


def hold(path: str) -> None:
    if reach(path) == path:
        try:
            descriptor = _out_of_the_way(os.open(path, os.O_WRONLY | os.O_APPEND))
        except OSError:
            return
        _held[path] = descriptor, os.fstat(descriptor)


def reach(path: str) -> int | str:
    """The descriptor that is held for `path`, or else `path`."""
    if path in _held:
        descriptor, original = _held[path]
        try:
            # The program may have closed it, and have a file of its own under that number.
            if os.path.samestat(os.fstat(descriptor), original):
                return descriptor
        except OSError:
            pass
    return path


def release_all() -> None:
    """For a forked child, as they are its parent's files."""
    for descriptor in map(reach, _held):
        if isinstance(descriptor, int):
            os.close(descriptor)
    _held.clear()
