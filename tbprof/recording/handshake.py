"""How one process has another's agent save its profile, and waits for that, before it kills it.

Signals and descriptors belong to the program, so the two talk through the sizes of two files in the recording, which
hold no data. The agent sets that of `PID` to its state, and anyone may set that of `PID.asked` to 1. A size can be
changed on a full disk, and through a descriptor by a process that may no longer open the file.
"""

from __future__ import annotations

import fcntl
import os
from collections.abc import Callable, Iterable
from os import close

from tbprof.recording import held_files
from tbprof.recording.clock import monotonic, sleep

FOLDER = "live"
# An agent answers within a tick, unless it is at a checkpoint or the program holds the interpreter in a long C call.
ANSWER_SECONDS = 5.0
# For an asker that cannot tell a process that has died in mid-save from one that is slow.
_STUCK_SECONDS = 600.0
_RECORDING, _SAVING, _GONE = range(3)
_ASKED = ".asked"
_STOPPING = "stopping"
_WRITE_ERROR = ".errno-"


def _marker(recording: str, pid: int, suffix: str = "") -> str:
    return os.path.join(recording, FOLDER, f"{pid}{suffix}")


def _touch(path: str) -> None:
    try:
        close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666))
    except OSError:
        pass


def _get(path: str) -> int:
    try:
        return os.stat(held_files.reach(path)).st_size
    except OSError:
        return _GONE


def _set(path: str, size: int) -> None:
    try:
        os.truncate(held_files.reach(path), size)
    except OSError:
        pass


def files_of(recording: str, pid: int) -> tuple[str, str]:
    return _marker(recording, pid, _ASKED), _marker(recording, pid)


def announce(recording: str, pid: int) -> None:
    for path in files_of(recording, pid):
        _touch(path)


def is_asked(recording: str, pid: int) -> bool:
    return _get(_marker(recording, pid, _ASKED)) == 1


def begin_saving(recording: str, pid: int) -> None:
    _set(_marker(recording, pid), _SAVING)


def withdraw(recording: str, pid: int) -> None:
    for path in files_of(recording, pid):
        _set(path, _GONE)
        try:
            os.unlink(path)
        except OSError:
            pass


def announced(recording: str) -> list[int]:
    """The processes that have begun to record and not yet saved. Some may have been killed since."""
    try:
        pids = [int(name) for name in os.listdir(os.path.join(recording, FOLDER)) if name.isdecimal()]
    except OSError:
        return []
    return [pid for pid in pids if _get(_marker(recording, pid)) != _GONE]


def is_recording(recording: str, pid: int) -> bool:
    return _get(_marker(recording, pid)) == _RECORDING


def begin_stopping(recording: str) -> None:
    """The whole run is ending, so no process needs to hurry over its save."""
    _touch(os.path.join(recording, FOLDER, _STOPPING))


def is_stopping(recording: str) -> bool:
    return os.path.exists(os.path.join(recording, FOLDER, _STOPPING))


def is_saving(recording: str, pid: int) -> bool:
    return _get(_marker(recording, pid)) == _SAVING


def ask_to_save(
    recording: str, pids: Iterable[int], is_alive: Callable[[int], bool], seconds: float = _STUCK_SECONDS
) -> None:
    """Return once each of these has saved its profile, died, or failed to answer.

    They get `seconds` at most, unless the run is stopping or they had begun to save by themselves.
    """
    pending = list(pids)
    ending = {pid for pid in pending if is_saving(recording, pid)}
    for pid in pending:
        _set(_marker(recording, pid, _ASKED), 1)
    began = monotonic()
    while pending and monotonic() - began < _STUCK_SECONDS:
        awaited = (_RECORDING, _SAVING) if monotonic() - began < ANSWER_SECONDS else (_SAVING,)
        pending = [pid for pid in pending if _get(_marker(recording, pid)) in awaited and is_alive(pid)]
        if monotonic() - began > seconds and not is_stopping(recording):
            pending = [pid for pid in pending if pid in ending]
        if pending:
            sleep(0.01)


def attachment_file(recording: str) -> str:
    """`tbprof attach` holds a lock on this, which the kernel lets go however tbprof ends."""
    return os.path.join(recording, FOLDER, "attached")


def answer_file(recording: str, pid: int) -> str:
    return _marker(recording, pid, ".answer")


def is_abandoned(recording: str) -> bool:
    held = held_files.reach(attachment_file(recording))
    try:
        descriptor = held if isinstance(held, int) else os.open(held, os.O_RDONLY)
    except OSError as error:
        return isinstance(error, FileNotFoundError | PermissionError)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return False
    finally:
        if descriptor != held:
            close(descriptor)
    return True


def report_write_error(recording: str, pid: int, code: int) -> None:
    _touch(_marker(recording, pid, f"{_WRITE_ERROR}{code}"))


def write_errors(recording: str) -> set[int]:
    """The errno of every failed write that an agent reported."""
    try:
        names = os.listdir(os.path.join(recording, FOLDER))
    except OSError:
        return set()
    codes = (name.partition(_WRITE_ERROR)[2] for name in names)
    return {int(code) for code in codes if code.isdecimal()}


def claim_first(recording: str, pid: int) -> bool:
    """Whether `pid` is the run's first Python process, which it remains across an exec."""
    path = os.path.join(recording, FOLDER, "first")
    try:
        os.symlink(str(pid), path)
    except FileExistsError:
        return os.readlink(path) == str(pid)
    return True
