"""What an agent and the sampler outside it agree on.

py-spy's output has no moments in it, so a run is sampled in slices, and an agent asks for a new slice whenever the
meaning of an unlabelled stack changes. It asks with an empty file, which the sampler removes once it has acted.
"""

from __future__ import annotations

import os
from os import close
from time import monotonic, monotonic_ns, sleep
from typing import NamedTuple

FOLDER = "sampler"
SAMPLES_SUFFIX = ".samples"  # beside a process's own file, which only the agent may write to
ACTIVITY_FRAME = "tbprof-activity-"  # then the tag
THREAD_FRAME = "tbprof-thread-"  # then the role, in hexadecimal so that it cannot upset py-spy's format
STOP = -1  # in place of a tag
DEEPEST_STACK = 4096  # that py-spy reads

_PATIENCE_SECONDS = 20.0
_REQUEST, _REFUSAL, _CLOSED = ".request", ".refusal", "closed"


class SliceRequest(NamedTuple):
    path: str
    journal: str  # the name of the asker's file in the recording, without its suffix
    tag: int

    @property
    def pid(self) -> int:
        return int(self.journal.partition("-")[0])

    def answer(self, refusal: str | None = None) -> None:
        try:
            if refusal is not None:
                with open(self.path + _REFUSAL, "w", encoding="utf-8", errors="replace") as file:
                    file.write(refusal)
        except OSError:
            pass
        try:
            os.unlink(self.path)
        except OSError:
            pass


def _touch(recording: str, name: str) -> str:
    folder = os.path.join(recording, FOLDER)
    try:
        os.mkdir(folder)
    except FileExistsError:
        pass
    path = os.path.join(folder, name)
    close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666))
    return path


def ask(journal_path: str, tag: int, *, wait: bool) -> str | None:
    """Ask for a slice in which unlabelled work has `tag`. Returns why there is none, if that is known."""
    recording, name = os.path.split(os.path.splitext(journal_path)[0])
    try:
        path = _touch(recording, f"{monotonic_ns():020}_{name}_{tag}{_REQUEST}")
    except OSError as error:
        return f"process {os.getpid()} cannot write to {recording}: {error.strerror}."
    deadline = monotonic() + _PATIENCE_SECONDS
    while wait and os.path.exists(path):
        if monotonic() > deadline or os.path.exists(os.path.join(recording, FOLDER, _CLOSED)):
            return f"py-spy did not attach to process {os.getpid()}."
        sleep(0.002)
    try:
        with open(path + _REFUSAL, encoding="utf-8") as file:
            return file.read()
    except OSError:
        return None


def open_requests(recording: str) -> list[SliceRequest]:
    """Oldest first."""
    folder = os.path.join(recording, FOLDER)
    try:
        names = sorted(name for name in os.listdir(folder) if name.endswith(_REQUEST))
    except OSError:
        return []
    requests = []
    for name in names:
        _, journal, tag = name.removesuffix(_REQUEST).split("_")
        requests.append(SliceRequest(os.path.join(folder, name), journal, int(tag)))
    return requests


def close_down(recording: str) -> None:
    """No more answers will come, so nobody should wait for one."""
    try:
        _touch(recording, _CLOSED)
    except OSError:
        pass
