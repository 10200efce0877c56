"""The cpu time and memory that this process has used."""

from __future__ import annotations

import resource
import sys
from _io import FileIO


def cpu_time() -> int:
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return round((usage.ru_utime + usage.ru_stime) * 1e9)


def peak_memory() -> int:
    try:
        # On Linux, ru_maxrss starts from that of the process that launched this one.
        with FileIO("/proc/self/status") as status:
            return next(
                int(line.split()[1]) * 1024 for line in status.read().splitlines() if line.startswith(b"VmHWM:")
            )
    except (OSError, StopIteration):
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def resident_memory() -> int | None:
    """None where there is no /proc."""
    try:
        with FileIO("/proc/self/statm") as sizes:
            return int(sizes.read(200).split()[1]) * resource.getpagesize()
    except OSError:
        return None
