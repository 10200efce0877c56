"""How one process asks another's agent to save its profile before it is killed.

Signals and descriptors belong to the program, so the two talk through the name of an empty file in the recording:
`PID` while recording, `PID.asked`, `PID.saving`, and none once the profile is saved. Renaming works on a full disk.
"""

from __future__ import annotations

import os
from os import close
from time import monotonic, sleep

FOLDER = "live"
# An agent answers within a tick, unless the program holds the interpreter in a long C call.
ANSWER_SECONDS = 1.5
SAVE_SECONDS = 30.0
_STATES = ("", ".asked", ".saving")
_WRITE_ERROR = ".errno-"


def _marker(recording: str, pid: int, state: str = "") -> str:
    return os.path.join(recording, FOLDER, f"{pid}{state}")


def _touch(path: str) -> None:
    try:
        close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666))
    except OSError:
        pass


def _advance(recording: str, pid: int, old: str, new: str) -> bool:
    try:
        os.rename(_marker(recording, pid, old), _marker(recording, pid, new))
    except OSError:
        return False
    return True


def announce(recording: str, pid: int) -> None:
    _touch(_marker(recording, pid))


def accept_request(recording: str, pid: int) -> bool:
    return _advance(recording, pid, ".asked", ".saving")


def withdraw(recording: str, pid: int) -> None:
    for state in _STATES:
        try:
            os.unlink(_marker(recording, pid, state))
        except OSError:
            pass


def ask_to_save(recording: str, pids: list[int]) -> None:
    """Return once each of these processes that is recording has saved its profile, or has failed to answer."""
    for pid in pids:
        _advance(recording, pid, "", ".asked")
    began = monotonic()
    for state, patience in ((".asked", ANSWER_SECONDS), (".saving", SAVE_SECONDS)):
        while monotonic() - began < patience and any(os.path.exists(_marker(recording, pid, state)) for pid in pids):
            sleep(0.005)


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
