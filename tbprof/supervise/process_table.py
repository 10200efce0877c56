"""What the operating system knows about processes: from /proc where there is one, and otherwise from ps."""

import os
import subprocess
from typing import NamedTuple

from tbprof.model import NANOSECONDS

HAS_PROC = os.path.exists("/proc/self/stat")


class Entry(NamedTuple):
    pid: int
    parent: int
    born: str  # tells a process from a later one with the same pid
    zombie: bool
    cpu: int  # nanoseconds
    memory: int = 0  # bytes
    command: str = ""


def _read(pid: int, name: str) -> bytes:
    with open(f"/proc/{pid}/{name}", "rb") as file:
        return file.read()


def from_proc(skip: set[int]) -> dict[int, Entry]:
    """All processes but `skip`, which loses the pids that are gone."""
    pids = {int(name) for name in os.listdir("/proc") if name.isdecimal()}
    skip &= pids
    tick = NANOSECONDS // os.sysconf("SC_CLK_TCK")
    entries = {}
    for pid in pids - skip:
        try:
            # The command's name comes before these fields, and may hold spaces and brackets.
            fields = _read(pid, "stat").rpartition(b")")[2].decode().split()
            cpu = (int(fields[11]) + int(fields[12])) * tick
            entries[pid] = Entry(pid, int(fields[1]), fields[19], fields[0] == "Z", cpu)
        except (OSError, IndexError):
            continue
    return entries


def with_details(entry: Entry) -> Entry:
    if entry.command or not HAS_PROC:
        return entry
    try:
        command = os.fsdecode(_read(entry.pid, "cmdline").rstrip(b"\0").replace(b"\0", b" "))
        peaks = [line.split()[1] for line in _read(entry.pid, "status").splitlines() if line.startswith(b"VmHWM:")]
    except OSError:
        return entry
    return entry._replace(command=command, memory=int(peaks[0]) * 1024 if peaks else 0)


def _cpu_time(text: str) -> int:
    """From [[days-]hours:]minutes:seconds."""
    days, _, clock = text.rpartition("-")
    seconds = sum(float(part) * 60**place for place, part in enumerate(reversed(clock.split(":"))))
    return round((seconds + int(days or 0) * 86400) * NANOSECONDS)


def from_ps() -> dict[int, Entry]:
    command = ["ps", "-A", "-ww", "-o", "pid=,ppid=,state=,time=,rss=,lstart=,args="]
    environment = {**os.environ, "LC_ALL": "C"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, errors="replace", env=environment, start_new_session=True
    ) as ps:
        rows = [line.split(None, 10) for line in ps.communicate()[0].splitlines()]
    return {
        int(row[0]): Entry(
            int(row[0]),
            int(row[1]),
            " ".join(row[5:10]),
            row[2][0] == "Z",
            _cpu_time(row[3]),
            int(row[4]) * 1024,
            row[10],
        )
        for row in rows
        if len(row) == 11 and int(row[0]) != ps.pid
    }
