"""Turns on the interpreter's events for the line timer: with sys.monitoring, or before Python 3.12 the trace hook."""

from __future__ import annotations

import sys
from functools import partial
from types import CodeType
from typing import Any

from tbprof.agent import native
from tbprof.agent.atomic import in_one_go
from tbprof.agent.engines.engine import Unavailable
from tbprof.agent.process import audits

monitoring: Any = getattr(sys, "monitoring", None)
_TOOL = 4  # an id that is reserved for nobody, so the profiler's id stays free for the program


class Hooks:
    were_taken = False  # by another tool, in some thread at some time

    def start(self) -> None:
        pass

    def begin_thread(self) -> None:
        pass

    def listen_to(self, code: CodeType) -> None:
        pass


class _TraceHook(Hooks):
    def __init__(self) -> None:
        # Each call of sys.settrace lands in the first, and our own are taken out again at once. Only C callables touch
        # these, as no Python may run while a hook is being set.
        self._set_lately: dict[object, object] = {}
        self._set_by_others: dict[object, object] = {}

    @property
    def were_taken(self) -> bool:  # type: ignore[override]
        return bool(self._set_lately or self._set_by_others)

    def start(self) -> None:
        audits.on_event("sys.settrace", self._set_lately.__setitem__)
        self.begin_thread()

    def begin_thread(self) -> None:
        keep_others = partial(self._set_by_others.update, self._set_lately)
        in_one_go(keep_others, native.extension.set_line_hook, self._set_lately.clear)


class _Monitoring(Hooks):
    def start(self) -> None:
        """Only events that cannot be turned on for one function are on for all: the rest runs at full speed."""
        if (holder := monitoring.get_tool(_TOOL)) is not None:
            raise Unavailable(
                f"{holder} has sys.monitoring's tool id {_TOOL}, which `tbprof lines` needs. Turn it off."
            )
        events, timer = monitoring.events, native.extension
        callbacks = {
            events.PY_START: timer.timed_call_begins,
            events.PY_RESUME: timer.timed_call_begins,
            events.PY_THROW: timer.timed_call_thrown_into,
            events.LINE: timer.timed_line_begins,
            events.PY_YIELD: timer.timed_call_yields,
            events.PY_RETURN: timer.timed_call_ends,
            events.PY_UNWIND: timer.timed_call_ends,
        }
        monitoring.use_tool_id(_TOOL, "tbprof lines")
        for event, callback in callbacks.items():
            monitoring.register_callback(_TOOL, event, callback)
        monitoring.set_events(_TOOL, events.PY_THROW | events.PY_UNWIND)

    def listen_to(self, code: CodeType) -> None:
        events = monitoring.events
        wanted = events.PY_START | events.PY_RESUME | events.LINE | events.PY_YIELD | events.PY_RETURN
        monitoring.set_local_events(_TOOL, code, wanted)


def for_this_python() -> Hooks:
    return _TraceHook() if monitoring is None else _Monitoring()
