"""Stops tracing before the program handles a signal to stop, as its shutdown would free the memory that it had kept."""

from __future__ import annotations

import _signal
import os
from collections.abc import Callable
from typing import Any

from tbprof.agent import patching

_SIGNALS = (_signal.SIGINT, _signal.SIGQUIT, _signal.SIGTERM)


class _Preceded:
    def __init__(self, before: Callable[[], None], handler: Any) -> None:
        self._before, self.handler = before, handler

    @property
    def __call__(self) -> Any:
        # A property, so that no frame of ours is in the traceback of a KeyboardInterrupt.
        self._before()
        return self.handler


def _as_the_program_set_it(handler: Any) -> Any:
    return handler.handler if type(handler) is _Preceded else handler


def watch(on_stop: Callable[[], None], tbprofs_group: int) -> None:
    set_handler, get_handler = _signal.signal, _signal.getsignal

    def on_interrupt() -> None:
        # Ctrl-C reaches no other group. There, as in a notebook's kernel, SIGINT only interrupts a piece of work.
        if os.getpgrp() == tbprofs_group:
            on_stop()

    def signal(number: int, handler: Any, /) -> Any:
        if number in _SIGNALS and callable(handler):
            handler = _Preceded(on_interrupt if number == _signal.SIGINT else on_stop, handler)
        return _as_the_program_set_it(set_handler(number, handler))

    for number in _SIGNALS:
        if callable(get_handler(number)):
            signal(number, get_handler(number))
    patching.replace_builtin(_signal, "signal", signal)
    patching.replace_builtin(_signal, "getsignal", lambda number, /: _as_the_program_set_it(get_handler(number)))
