"""Gives every new thread a role, and hands it to the engine before its first call."""

from __future__ import annotations

import _thread
import os
import re
import sys
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

from tbprof.agent import journal, labels, patching, quiet
from tbprof.recording.masking import thread_names

MAIN = "main"
FOREIGN = "(started from C)"
OTHER = "(other)"
MAX_ROLES = 100

_SERIAL = re.compile(r"[-_ #:]*(?:[0-9a-f]{8}[-0-9a-f]*|0x[0-9a-f]+|\d+)")
_roles: set[str] = set()
_local = _thread._local()
main_ident = _thread.get_ident()
_found_running: dict[int, str] = {}  # the roles of threads that began before the session did, by their idents
_wrappers: list[Callable[[Any], Any]] = []
_on_start: list[Callable[[], None]] = []
_on_end: list[Callable[[], None]] = []


def on_main_thread() -> bool:
    return quiet.thread_ident() == main_ident


def _threadings_own() -> list[Any]:
    return list(getattr(sys.modules.get("threading"), "_active", {}).values())


def find_main_thread() -> None:
    """For an agent that some other thread may have loaded."""
    global main_ident
    main_ident = getattr(getattr(sys.modules.get("threading"), "_main_thread", None), "ident", main_ident)


def describe_running() -> None:
    """Give a role to each thread that is running, and put it in a new session's journal."""
    _found_running.clear()
    for thread in _threadings_own():
        if thread.ident != main_ident and hasattr(thread, "_target"):
            role = _found_running[thread.ident] = _role_of(thread._bootstrap)
            journal.add_thread((thread.native_id or 0, role))


def known_roles() -> dict[int, str]:
    """Of the threads that began before the session did, by their idents."""
    return {**_found_running, main_ident: MAIN}


def main_thread_id() -> int:
    if on_main_thread():
        return quiet.thread_id()
    return next((thread.native_id for thread in _threadings_own() if thread.ident == main_ident), None) or os.getpid()


def become_main() -> None:
    """In a forked child, whose only thread is its main one."""
    global main_ident
    main_ident = quiet.thread_ident()
    _local.role = MAIN
    _local.identity = quiet.thread_id(), MAIN


def current_role() -> str:
    try:
        return _local.role  # type: ignore[no-any-return]
    except AttributeError:
        pass
    # On 3.12+ an engine can hear from a new thread before `_run` has done anything.
    frame: FrameType | None = quiet.get_frame()
    while frame is not None:
        if frame.f_code is _run.__code__:
            return frame.f_locals["role"]  # type: ignore[no-any-return]
        frame = frame.f_back
    return MAIN if on_main_thread() else quiet.lookup(_found_running, quiet.thread_ident(), FOREIGN)


def identity() -> tuple[int, str]:
    """This thread's id and role. Asking is how a thread that Python did not start comes to be profiled."""
    try:
        return _local.identity  # type: ignore[no-any-return]
    except AttributeError:
        pass
    # Kept, as the id takes a system call.
    found = _local.identity = quiet.thread_id(), current_role()
    if found[1] == FOREIGN:  # a server written in C or Rust calls the application on threads of its own
        _begin(FOREIGN)
    return found


def _name_in_code(function: object) -> str:
    """The name of what a thread runs: its target, its class if it has none, or the function that it starts with."""
    thread = getattr(function, "__self__", None)
    if not hasattr(thread, "_target"):
        return str(getattr(function, "__name__", "thread"))
    return str(getattr(thread._target, "__name__", type(thread).__name__))  # type: ignore[union-attr]


def _role_of(function: object) -> str:
    """The start of a thread's name that the programmer typed, or else the name of what it runs."""
    name = getattr(getattr(function, "__self__", None), "_name", None)
    typed = thread_names.typed_part(name) if isinstance(name, str) and not name.startswith("Thread-") else ""
    role = typed or _SERIAL.sub("", _name_in_code(function)).strip() or "thread"
    if role == MAIN:
        role = "main (thread)"
    if role not in _roles:
        if len(_roles) >= MAX_ROLES:
            return OTHER
        _roles.add(role)
    return role


def _begin(role: str) -> None:
    _local.role = role
    journal.add_thread((quiet.thread_id(), role))
    for listener in _on_start:
        listener()


def _run(role: str, function: Callable[..., object], /, *args: object, **keywords: object) -> None:
    _begin(role)
    try:
        function(*args, **keywords)
    finally:
        for listener in _on_end:
            listener()


def _with_role(function: Any) -> Any:
    token = labels.enter(labels.PROFILER)
    try:
        if not callable(function):
            return function
        labels.before_other_work()
        role = _role_of(function)
        for wrap in _wrappers:
            function = wrap(function)
        return partial(_run, role, function)
    finally:
        labels.leave(token)


def _adopt_through(name: str) -> None:
    original = getattr(_thread, name)

    def start(function: Any, /, *args: Any, **keywords: Any) -> Any:
        return original(_with_role(function), *args, **keywords)

    # One code object for each builtin, so that the profile can tell whose callers are whose.
    start.__code__ = start.__code__.replace(co_name=name)
    patching.replace_builtin(_thread, name, start)
    if hasattr(sys.modules.get("threading"), f"_{name}"):
        patching.assign(sys.modules["threading"], f"_{name}", getattr(_thread, name))


def before_start(wrap: Callable[[Any], Any]) -> None:
    """Have each new thread run `wrap(function)`, which is called on the thread that starts it, under PROFILER."""
    _wrappers.append(wrap)


def on_start(listener: Callable[[], None]) -> None:
    _on_start.append(listener)


def on_end(listener: Callable[[], None]) -> None:
    _on_end.append(listener)


def watch() -> None:
    for name in ("start_new_thread", "start_joinable_thread"):
        if hasattr(_thread, name):
            _adopt_through(name)
