"""Notices that a process is about to give up root, as the workers of `gunicorn --user` do."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial

from tbprof.agent import isolation, labels, patching


def _change_user(before: Callable[[], None], original: Callable[..., None], /, *ids: int) -> None:
    token = labels.enter(labels.PROFILER)
    try:
        if os.geteuid() == 0:
            before()
    finally:
        labels.leave(token)
    original(*ids)


def watch(before: Callable[[], None]) -> None:
    if os.geteuid() != 0:
        return
    for name in ("setuid", "seteuid", "setreuid", "setresuid"):
        if hasattr(os, name):
            original = getattr(isolation.programs_own(os), name)
            patching.replace_builtin(os, name, partial(_change_user, before, original))
