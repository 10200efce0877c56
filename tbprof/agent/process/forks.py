"""Carries the agent across a fork."""

from __future__ import annotations

import _signal
import _thread
import _warnings
import os
import sys
from collections.abc import Callable
from contextvars import Token
from typing import Any

from tbprof.agent import labels, quiet
from tbprof.agent.process import signals


class _Fork(_thread._local):
    token: Token[int]
    mask: set[int]
    execs: bool


class _OnlyOurThread:
    """A warning filter's message pattern.

    Python 3.12+ warns when a process with threads forks. If the only other thread is the agent's heartbeat, the
    program would not have been warned.
    """

    applies = False

    def match(self, message: str) -> bool:
        applies = self.applies and "is multi-threaded, use of fork" in message
        if applies:
            self.applies = False
        return applies


has_heartbeat = False
_engines_threads = 0
_fork = _Fork()
_pattern = _OnlyOurThread()
_filter = ("ignore", _pattern, DeprecationWarning, None, 0)


def _warning_filters() -> Any:
    return getattr(sys.modules.get("warnings", _warnings), "filters", [])


def remove_warning_filter() -> None:
    """Called by the heartbeat. The fork handlers cannot remove the filter, as Python warns only after they have run."""
    if not _pattern.applies and _filter in _warning_filters():
        _warning_filters().remove(_filter)


def _thread_count() -> int:
    try:
        return len(os.listdir("/proc/self/task"))
    except OSError:
        return len(sys._current_frames())


def count_engines_thread() -> None:
    """Allow for one more thread of ours: one that an engine runs outside Python, which only /proc shows."""
    global _engines_threads
    _engines_threads += os.path.isdir("/proc/self/task")


def _before() -> None:
    _fork.token = labels.enter(labels.PROFILER)
    # Python forgets a signal that reaches the child before its fork handlers have run.
    _fork.mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, signals.FATAL)
    caller = quiet.get_frame().f_back
    # With preexec_fn, subprocess runs the fork handlers in a child that is about to exec.
    _fork.execs = caller is not None and caller.f_code.co_name == "_execute_child"
    if sys.version_info >= (3, 12) and has_heartbeat and not _fork.execs:
        _pattern.applies = False
        remove_warning_filter()
        if _thread_count() == 2 + _engines_threads:
            _pattern.applies = True
            _warning_filters().insert(0, _filter)


def _restore() -> None:
    try:
        _signal.pthread_sigmask(_signal.SIG_SETMASK, _fork.mask)
    finally:
        labels.leave(_fork.token)


def watch(in_child: Callable[[bool], None]) -> None:
    """`in_child(stays)` runs under PROFILER, with `stays` false in a child that is about to exec."""

    def after_in_child() -> None:
        try:
            _pattern.applies = False
            remove_warning_filter()
            in_child(not _fork.execs)
        finally:
            _restore()

    os.register_at_fork(before=_before, after_in_parent=_restore, after_in_child=after_in_child)
