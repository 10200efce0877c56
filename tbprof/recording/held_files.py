"""Keeps a process's own files within its reach after it has given up root, without changing who else may open them."""

from __future__ import annotations

import os

_held: dict[str, tuple[int, os.stat_result]] = {}


def hold(path: str) -> None:
    if reach(path) == path:
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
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


def holds_any() -> bool:
    return bool(_held)


def release_all() -> None:
    """For a forked child, as they are its parent's files."""
    for descriptor in map(reach, _held):
        if isinstance(descriptor, int):
            os.close(descriptor)
    _held.clear()
