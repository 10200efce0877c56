"""Saves the profile before a signal ends the process, without keeping the program waiting.

Every fatal signal that the program leaves to its default action gets a handler here, which the program cannot see. The
main thread saves if it can, and otherwise the heartbeat does. `c/shims/fatal_signals.c` enforces the time limit.
"""

from __future__ import annotations

import _signal
import _thread
import os
import sys
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

from tbprof.agent import journal, labels, native, patching, threads
from tbprof.recording import handshake


def _named(names: str) -> set[int]:
    return {getattr(_signal, f"SIG{name}") for name in names.split() if hasattr(_signal, f"SIG{name}")}


_NOT_FATAL = _named("CHLD CONT INFO TSTP TTIN TTOU URG WINCH" + (" IO" if sys.platform == "darwin" else ""))
FATAL = frozenset(_signal.valid_signals() - _NOT_FATAL - _named("KILL STOP"))
# Programs often handle these signals by exiting, as gunicorn does.
_OFTEN_HANDLED = _named("HUP INT TERM QUIT ABRT ALRM USR1 USR2")

_set_handler, _get_handler = _signal.signal, _signal.getsignal
_interrupt: Callable[[Any], None] = _thread.interrupt_main
_catch = partial(native.extension.catch_signal)  # behind partial, to stay out of the profile
_save: Callable[[str], None]


def _defer_handlers(numbers: set[int], deferred: dict[int, object]) -> dict[int, Any]:
    """Note these signals in `deferred` in place of calling the program's handlers. Returns those, to be put back."""
    handled = [number for number in numbers if callable(_as_the_program_set_it(_get_handler(number)))]
    return {number: _set_handler(number, deferred.__setitem__) for number in handled if threads.on_main_thread()}


def undisturbed(work: Callable[[], None], *, lives_on: bool) -> None:
    """Do `work` with signals held back, so that a second Ctrl-C or an exiting handler cannot cut it short."""
    token = labels.enter(labels.PROFILER)
    deferred: dict[int, object] = {}
    handlers = {}
    try:
        die_if_signalled()
        native.extension.hold_signals()
        handlers = _defer_handlers(_OFTEN_HANDLED, deferred)
        work()
    finally:
        for number, handler in handlers.items():
            _set_handler(number, handler)
        if fatal := native.extension.release_signals():
            deferred[fatal] = None
        labels.leave(token)
        # If the process is exiting, drop the signals: without tbprof it would have been gone before they came.
        if lives_on:
            for number in deferred:
                _signal.raise_signal(number)


def _program_is_waiting(sender: int) -> bool:
    """Whether another of the program's processes sent the signal, as Pool.terminate() does, with the run going on."""
    recording = journal.recording
    return sender != os.getpid() and handshake.is_recording(recording, sender) and not handshake.is_stopping(recording)


def _die(number: int, frame: FrameType | None) -> None:
    """Stands in for a signal's default action."""
    try:
        labels.enter(labels.PROFILER)
        _defer_handlers(_OFTEN_HANDLED - {_signal.SIGALRM}, {})  # SIGALRM keeps the time limit now
        _, sender = native.extension.arrived_signal()
        if not _program_is_waiting(sender):
            native.extension.let_save_finish()
        _save("signal")
    finally:
        native.extension.die_of(number)


def die_if_signalled() -> None:
    """Save and die if a fatal signal has come. The heartbeat calls this, as the main thread may be stuck in C."""
    number, _ = native.extension.arrived_signal()
    if number:
        _die(number, None)


def let_in(mask: set[int]) -> None:
    """Unblock the signals that came while the agent started."""
    try:
        _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)
    except KeyboardInterrupt:
        # Python is still importing `site`, where a KeyboardInterrupt is a fatal error that skips atexit.
        _die(_signal.SIGINT, None)


def _stand_in(number: int) -> object:
    before = _set_handler(number, _die)
    _catch(number)
    return before


def _as_the_program_set_it(handler: object) -> object:
    return _signal.SIG_DFL if handler is _die else handler


def _signal_signal(number: int, handler: Any, /) -> object:
    if handler is _signal.SIG_DFL and number in FATAL:
        return _as_the_program_set_it(_stand_in(number))
    return _as_the_program_set_it(_set_handler(number, handler))


def _signal_getsignal(number: int, /) -> object:
    return _as_the_program_set_it(_get_handler(number))


def _interrupt_main(number: int = _signal.SIGINT, /) -> None:
    """`_thread.interrupt_main` does nothing for a signal that has no Python handler, so it must not call ours."""
    if number not in FATAL or partial(_get_handler, number)() is not _die:
        _interrupt(number)


def begin_process() -> None:
    """Call in each process that has a profile. In any other, such as an unprofiled fork, a signal kills at once."""
    native.extension.expect_signals()


def watch(save: Callable[[str], None]) -> None:
    global _save
    _save = save
    for number in filter(native.extension.has_default_action, FATAL):
        _stand_in(number)
    patching.replace_builtin(_signal, "signal", _signal_signal)
    patching.replace_builtin(_signal, "getsignal", _signal_getsignal)
    patching.replace_builtin(_thread, "interrupt_main", _interrupt_main)
