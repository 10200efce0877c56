"""The parts of a process's memory that are no allocation of the program's. Each reads 0 where it cannot be known."""

from __future__ import annotations

import ctypes
import os
from _io import FileIO


class _MallocInfo(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in (
            "arena",
            "ordblks",
            "smblks",
            "hblks",
            "hblkhd",
            "usmblks",
            "fsmblks",
            "uordblks",
            "fordblks",
            "top",
        )
    )


_malloc_info = getattr(ctypes.PyDLL(None), "mallinfo2", None)  # glibc 2.33 and later


def malloc_in_use() -> int:
    """The bytes that malloc has handed out. Their drop when memray stops is the size of memray's tables."""
    if _malloc_info is None:
        return 0
    _malloc_info.restype = _MallocInfo
    info = _malloc_info()
    return int(info.uordblks + info.hblkhd)


def resident_from_files() -> int:
    """Mostly the machine code of libraries."""
    try:
        with FileIO("/proc/self/statm") as sizes:
            return int(sizes.read(200).split()[2]) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        return 0
