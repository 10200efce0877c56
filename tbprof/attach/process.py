"""What can be learnt of a running Python without touching it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tbprof.errors import UserError

_INTERPRETER = re.compile(r"/(?:lib)?python3\.(\d+)(t?)[a-z]*(?:\.so[.\d]*)?(?: \(deleted\))?$")
_YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")


class Refusal(UserError):
    """One sentence on why a process cannot be entered, with the remedy."""


class Version(NamedTuple):
    minor: int
    is_free_threaded: bool

    def __str__(self) -> str:
        return f"Python 3.{self.minor}{'t' * self.is_free_threaded}"


def status_of(folder: Path) -> dict[str, str]:
    """The fields of a process's or a thread's status."""
    lines = (folder / "status").read_text(errors="replace").splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def no_permission(pid: int) -> Refusal:
    restricted = _YAMA.exists() and _YAMA.read_text().strip() != "0"
    remedy = "run tbprof with sudo" if os.geteuid() else "give tbprof the SYS_PTRACE capability"
    remedy += ", or set kernel.yama.ptrace_scope to 0" * restricted
    return Refusal(f"tbprof may not enter process {pid}: {remedy} (`tbprof sample --pid {pid}` needs that too).")


@dataclass(frozen=True)
class Python:
    pid: int
    own_pid: int  # which differs in a container
    uid: int
    version: Version
    code: tuple[range, ...]  # the addresses of the interpreter's machine code
    sees_our_files: bool  # not in a container, or under systemd's PrivateTmp

    @property
    def folder(self) -> Path:
        return Path("/proc", str(self.pid))

    @property
    def is_foreign(self) -> bool:
        """Whether it may be unable to read tbprof, or to write to the recording."""
        return self.uid != os.geteuid() or not self.sees_our_files


def find_python(pid: int) -> Python | None:
    """None if the process is not Python 3, or has ended."""
    folder = Path("/proc", str(pid))
    try:
        status, maps = status_of(folder), (folder / "maps").read_text(errors="replace").splitlines()
        sees_our_files = (folder / "ns/mnt").readlink() == Path("/proc/self/ns/mnt").readlink()
    except PermissionError:
        raise no_permission(pid) from None
    except OSError:
        return None
    version, code = None, []
    for line in maps:
        addresses, permissions, *_ = line.split()
        if "x" in permissions and (found := _INTERPRETER.search(line)):
            version = Version(int(found[1]), bool(found[2]))
            code.append(range(*(int(end, 16) for end in addresses.split("-"))))
    if version is None:
        return None
    own_pid, uid = int(status.get("NSpid", str(pid)).split()[-1]), int(status["Uid"].split()[1])
    return Python(pid, own_pid, uid, version, tuple(code), sees_our_files)
