"""Saves the profile on each way out of a process that skips atexit, and then lets the process go that way."""

from __future__ import annotations

import _signal
import _thread
import atexit
import os
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

from tbprof.agent import isolation, journal, labels, native, patching, quiet, threads
from tbprof.recording import handshake

FATAL_SIGNALS = (_signal.SIGHUP, _signal.SIGINT, _signal.SIGTERM)
# Those whose handlers commonly end a process, as gunicorn's do.
_OTHER_SIGNALS = (_signal.SIGQUIT, _signal.SIGABRT, _signal.SIGALRM, _signal.SIGUSR1, _signal.SIGUSR2)

_set_handler = _signal.signal
_get_handler = _signal.getsignal
_programs_os = isolation.programs_own(os)
_kill, _kill_group = _programs_os.kill, _programs_os.killpg
_interrupt: Callable[[Any], None] = _thread.interrupt_main
_save: Callable[[str], None]
_standing_in = True


def _undisturbed(work: Callable[[], None], *, lives_on: bool) -> None:
    """Keep signals waiting until `work` is done: an impatient second Ctrl-C, or one whose handler calls sys.exit."""
    token = labels.enter(labels.PROFILER)
    deferred: dict[int, object] = {}
    handlers = {}
    try:
        if threads.on_main_thread():
            for number in (*FATAL_SIGNALS, *_OTHER_SIGNALS):
                handler = _get_handler(number)
                if callable(handler) or (number in FATAL_SIGNALS and handler is _signal.SIG_DFL):
                    handlers[number] = _set_handler(number, deferred.__setitem__)
        work()
    finally:
        for number, handler in handlers.items():
            if handler is _die:
                _stand_in(number)
            else:
                _set_handler(number, handler)
        labels.leave(token)
        # At exit, the first signal has decided how the process ends. Unprofiled, it would be gone by now.
        if lives_on:
            for number in deferred:
                _signal.raise_signal(number)


def _save_undisturbed(how: str) -> None:
    _undisturbed(partial(_save, how), lives_on=how == "exec")


def _die(number: int, frame: FrameType | None) -> None:
    """Stands in for a signal's default action."""
    try:
        _save_undisturbed("signal")
    finally:
        _set_handler(number, _signal.SIG_DFL)
        _kill(os.getpid(), number)


def _stand_in(number: int) -> object:
    before = _set_handler(number, _die)
    partial(native.extension.note_arrivals)(number)  # behind partial, to stay out of the profile
    return before


def let_signals_in(mask: set[int]) -> None:
    """Those that came while the agent started."""
    try:
        _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)
    except KeyboardInterrupt:
        # Raised inside `site`, it would be a fatal error, which skips atexit.
        _die(_signal.SIGINT, None)


def repeat_missed_signal() -> None:
    """For the heartbeat.

    A signal that reaches another thread, or the main one just before it blocks, does not wake it to run `_die`.
    """
    number = native.extension.arrived_signal()
    if number and _get_handler(number) is _die:
        _signal.pthread_kill(threads.main_ident, number)


def restore_default_actions() -> None:
    """For a forked child that has nothing to save, and no heartbeat."""
    global _standing_in
    _standing_in = False
    for number in FATAL_SIGNALS:
        if _get_handler(number) is _die:
            _set_handler(number, _signal.SIG_DFL)


def _as_the_program_set_it(handler: object) -> object:
    return _signal.SIG_DFL if handler is _die else handler


def _signal_signal(number: int, handler: Any, /) -> object:
    if _standing_in and number in FATAL_SIGNALS and handler is _signal.SIG_DFL:
        return _as_the_program_set_it(_stand_in(number))
    return _as_the_program_set_it(_set_handler(number, handler))


def _signal_getsignal(number: int, /) -> object:
    return _as_the_program_set_it(_get_handler(number))


def _interrupt_main(number: int = _signal.SIGINT, /) -> None:
    """It calls a Python handler, and so does nothing where the program has none."""
    if number not in FATAL_SIGNALS or partial(_get_handler, number)() is not _die:
        _interrupt(number)


def _is_alive(pid: int) -> bool:
    try:
        _kill(pid, 0)
        # A dead child of ours stays in the table until the program waits for it. This leaves that to the program.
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
    handshake.ask_to_save(journal.recording, set(victims) - {os.getpid()}, _is_alive)


def _os_kill(pid: int, number: int, /) -> None:
    """Reloaders and gunicorn kill their children outright, so have the child save first."""
    try:
        if number == _signal.SIGKILL and quiet.is_instance(pid, int):
            _undisturbed(partial(_let_victims_save, pid), lives_on=True)
    finally:
        _kill(pid, number)


def _os_killpg(group: int, number: int, /) -> None:
    try:
        if number == _signal.SIGKILL and quiet.is_instance(group, int):
            _undisturbed(partial(_let_victims_save, -group), lives_on=True)
    finally:
        _kill_group(group, number)


def _os_exit(original: Callable[[int], None], /, status: int) -> None:
    try:
        _save_undisturbed("exit")
    finally:
        original(status)


def _os_exec(original: Callable[..., None], /, path: Any, *args: Any, **keywords: Any) -> None:
    token = labels.enter(labels.PROFILER)
    try:
        # execvp tries each folder on PATH in turn, and an engine cannot go on once it has been read.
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
    for number in FATAL_SIGNALS:
        if _get_handler(number) is _signal.SIG_DFL:
            _stand_in(number)
    patching.replace_builtin(_signal, "signal", _signal_signal)
    patching.replace_builtin(_signal, "getsignal", _signal_getsignal)
    patching.replace_builtin(_thread, "interrupt_main", _interrupt_main)
    patching.replace_builtin(os, "kill", _os_kill)
    patching.replace_builtin(os, "killpg", _os_killpg)
    patching.replace_builtin(os, "_exit", partial(_os_exit, _programs_os._exit))
    for name in ("execv", "execve"):
        patching.replace_builtin(os, name, partial(_os_exec, getattr(_programs_os, name)))
