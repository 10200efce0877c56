"""Keeps Python audit hooks from running while tbprof sets a thread's profile or trace hook.

An audit hook can let another thread in at that moment. Before Python 3.12, that thread then dies of a RuntimeError if
it sets its own hook. Later, the list of threads changes under `PyEval_SetProfileAllThreads`, which crashes. Merely
calling an audit hook can start a collection, whose finalizers do the same, so hooks are set through `in_one_go` too.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from tbprof.agent import labels, native, patching

_add_hook = sys.addaudithook


def on_event(event: str, listener: Callable[[object, tuple[Any, ...]], None]) -> None:
    """Call `listener(_, arguments)` for this event, and run no Python for any other."""
    inbox = type("Inbox", (), {event: property(fset=listener)})()
    # Each event is assigned to the attribute of its name. Those without a property are taken out again at once.
    _add_hook(partial(setattr, inbox))
    _add_hook(partial(dict.pop, vars(inbox)))


def _add_relayed(hook: Any) -> None:
    token = labels.enter(labels.PROFILER)
    try:
        if callable(hook):
            traced = bool(getattr(hook, "__cantrace__", False))
            hook = partial(native.extension.relay_audit, hook, traced)
            hook.__cantrace__ = traced
        _add_hook(hook)
    finally:
        labels.leave(token)


def watch() -> None:
    patching.replace_builtin(sys, "addaudithook", _add_relayed)
