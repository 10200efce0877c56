"""Finds a stopped thread that may load a library and start a thread.

Both need locks of the C library's, such as malloc's. A thread that was stopped while it held one would wait for itself,
or go on with a heap that is half changed. It holds none while it runs the interpreter's own code, or while it waits in
a system call that the C library never makes under such a lock.
"""

import platform
import signal
from pathlib import Path
from typing import NamedTuple

from tbprof.attach.process import Python, status_of


class _Calls(NamedTuple):
    waits: frozenset[int]  # poll, select, epoll, accept, recv, wait, sleep, pause, and the restart of one
    read: int
    futex: int


_CALLS = {
    "x86_64": _Calls(frozenset({7, 23, 34, 35, 43, 45, 47, 61, 219, 230, 232, 247, 270, 271, 281, 288, 441}), 0, 202),
    "aarch64": _Calls(frozenset({22, 72, 73, 95, 101, 115, 128, 202, 207, 212, 242, 260, 441}), 63, 98),
}
# Semaphores and condition variables wait in this way. The C library's own locks use plain FUTEX_WAIT.
_FUTEX_WAIT_BITSET = 9
_FUTEX_OPERATION = 0x7F


def _is_waiting(python: Python, number: int, arguments: list[int]) -> bool:
    calls = _CALLS.get(platform.machine())
    if calls is None or number < 0:
        return False
    if number == calls.read:  # malloc and the loader read files, but never these
        return str((python.folder / "fd" / str(arguments[0])).readlink()).startswith(("pipe:", "socket:", "/dev/pts/"))
    return number in calls.waits or (number == calls.futex and arguments[1] & _FUTEX_OPERATION == _FUTEX_WAIT_BITSET)


def _is_safe(python: Python, thread: Path) -> bool:
    status = status_of(thread)
    blocked, handled = int(status["SigBlk"], 16), int(status["SigCgt"], 16)
    # gdb learns of a call's return by a trap. If that signal were blocked, the kernel would reset its handler.
    if any(blocked >> (number - 1) & 1 for number in (signal.SIGSEGV, signal.SIGTRAP)):
        return False
    number, *arguments, _, place = (int(word, 0) for word in (thread / "syscall").read_text().split())
    # A signal is blocked while its handler runs, and the handler may have interrupted anything.
    may_be_in_handler = blocked & handled
    in_interpreter = any(place in addresses for addresses in python.code) and not may_be_in_handler
    return in_interpreter or _is_waiting(python, number, arguments)


def safe_thread(python: Python) -> int | None:
    """Call while a debugger has stopped the process. The main thread is preferred, as its stack is large."""
    for thread in sorted((python.folder / "task").iterdir(), key=lambda thread: thread.name != str(python.pid)):
        try:
            if _is_safe(python, thread):
                return int(thread.name)
        except (OSError, ValueError):  # it has ended, or was not stopped
            continue
    return None
