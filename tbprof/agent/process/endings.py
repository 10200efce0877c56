"""Saves the profile on each way out of a process that skips atexit, and then lets the process go that way."""

from __future__ import annotations

import _signal
import atexit
import os
from collections.abc import Callable
from functools import partial
from typing import Any

from tbprof.agent import isolation, journal, labels, patching, quiet
from tbprof.agent.process import signals
from tbprof.recording import handshake

# How long a process gets to save when another of the program's processes sends it SIGKILL.
_KILL_SECONDS = 0.8

_programs_os = isolation.programs_own(os)
_kill, _kill_group = _programs_os.kill, _programs_os.killpg
_save: Callable[[str], None]


def _save_undisturbed(how: str) -> None:
    signals.undisturbed(partial(_save, how), lives_on=how == "exec")


def _is_alive(pid: int) -> bool:
    try:
        _kill(pid, 0)
        # A dead child exists until the program waits for it. WNOWAIT checks for that without taking its status away.
        return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
    except (ChildProcessError, AttributeError):  # macOS has waitid from Python 3.13
        return True
    except OSError:
        return False


def _in_group(pid: int, group: int) -> bool:
    try:
        return os.getpgid(pid) == group
    except OSError:
        return False


def _let_victims_save(target: int) -> None:
    """`target` is as for kill(2)."""
    victims = [target]
    if target <= 0:
        victims = [pid for pid in handshake.announced(journal.recording) if _in_group(pid, -target or os.getpgrp())]
    handshake.ask_to_save(journal.recording, set(victims) - {os.getpid()}, _is_alive, _KILL_SECONDS)


def _os_kill(pid: int, number: int, /) -> None:
    """Reloaders and gunicorn kill their children outright, so have the child save first."""
    try:
        if number == _signal.SIGKILL and quiet.is_instance(pid, int):
            signals.undisturbed(partial(_let_victims_save, pid), lives_on=True)
    finally:
        _kill(pid, number)


def _os_killpg(group: int, number: int, /) -> None:
    try:
        if number == _signal.SIGKILL and quiet.is_instance(group, int):
            signals.undisturbed(partial(_let_victims_save, -group), lives_on=True)
    finally:
        _kill_group(group, number)


def _os_exit(original: Callable[[int], None], /, status: int) -> None:
    try:
        _save_undisturbed("exit")
    finally:
        original(status)


def _os_abort(original: Callable[[], None], /) -> None:
    try:
        _save_undisturbed("signal")
    finally:
        original()


def _os_exec(original: Callable[..., None], /, path: Any, *args: Any, **keywords: Any) -> None:
    token = labels.enter(labels.PROFILER)
    try:
        # Saving ends the recording, so only do it if the exec is likely to work: execvp tries each folder on PATH.
        likely = isinstance(path, int) or (os.path.isfile(path) and os.access(path, os.X_OK))
        if likely:
            _save_undisturbed("exec")
    finally:
        labels.leave(token)
    try:
        original(path, *args, **keywords)
    except Exception:
        if likely:
            journal.note("exec", f"Process {os.getpid()} went on after a failed exec; what it did next is missing.")
            journal.flush()
        raise


def watch(save: Callable[[str], None]) -> None:
    global _save
    _save = save
    # Registered before the program's own functions, so it runs after them. Twice, because a second Ctrl-C can abort
    # the first call before that has held signals back.
    atexit.register(_save_undisturbed, "exit")
    atexit.register(_save_undisturbed, "exit")
    signals.watch(save)
    patching.replace_builtin(os, "kill", _os_kill)
    patching.replace_builtin(os, "killpg", _os_killpg)
    patching.replace_builtin(os, "_exit", partial(_os_exit, _programs_os._exit))
    patching.replace_builtin(os, "abort", partial(_os_abort, _programs_os.abort))
    for name in ("execv", "execve"):
        patching.replace_builtin(os, name, partial(_os_exec, getattr(_programs_os, name)))
