"""Brings the interpreter's events to line_profiler and to Activations: by sys.monitoring, or else by the trace hook."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from types import CodeType, FrameType
from typing import Any

from tbprof.agent import native, quiet
from tbprof.agent.atomic import in_one_go
from tbprof.agent.engines.engine import Unavailable
from tbprof.agent.engines.lines.activations import Activations, has_own_lines
from tbprof.agent.process import audits

monitoring: Any = getattr(sys, "monitoring", None)
_UNRESERVED_TOOL_IDS = (4, 3)  # the profiler's id stays free for the program. Of two tools, the higher hears first


class Hooks:
    were_taken = False  # by another tool, in some thread at some time

    def start(self) -> None:
        pass

    def begin_thread(self) -> None:
        pass

    def listen_to(self, code: CodeType) -> None:
        pass


class _TraceHook(Hooks):
    def __init__(self, manager: Any, activations: Activations, timed: dict[int, int]) -> None:
        self._manager = manager
        listeners = (activations.start_or_resume, activations.begin_line, activations.suspend, activations.end)
        self._relay = partial(native.extension.relay_lines, timed, listeners)
        # Filled and emptied by C callables alone, as no Python may run while a hook is being set.
        self._set_lately: dict[object, object] = {}
        self._set_by_others: dict[object, object] = {}

    @property
    def were_taken(self) -> bool:  # type: ignore[override]
        return bool(self._set_lately or self._set_by_others)

    def start(self) -> None:
        audits.on_event("sys.settrace", self._set_lately.__setitem__)
        self.begin_thread()

    def begin_thread(self) -> None:
        in_one_go(
            partial(self._set_by_others.update, self._set_lately),
            partial(sys.settrace, self._manager),
            # At its first event, line_profiler sets the hook again. This one is of a kind that it otherwise ignores.
            partial(self._manager, sys._getframe(), "opcode", None),
            self._relay,
            self._set_lately.clear,
        )


def _with_frame(listener: Callable[[FrameType], None]) -> Callable[..., None]:
    return lambda *_: listener(quiet.get_frame(1))


class _Monitoring(Hooks):
    def __init__(self, manager: Any, activations: Activations) -> None:
        self._manager, self._activations = manager, activations
        self._lines_tool, self._calls_tool = _UNRESERVED_TOOL_IDS

    def _use(self, tool: int, callbacks: dict[int, Callable[..., None]], everywhere: int) -> None:
        if (holder := monitoring.get_tool(tool)) is not None:
            raise Unavailable(f"{holder} has sys.monitoring's tool id {tool}, which `tbprof lines` needs. Turn it off.")
        monitoring.use_tool_id(tool, "tbprof lines")
        for event, callback in callbacks.items():
            monitoring.register_callback(tool, event, callback)
        monitoring.set_events(tool, everywhere)

    def start(self) -> None:
        """Only events that cannot be turned on for one function are on for all: the rest runs at full speed."""
        events, manager, activations = monitoring.events, self._manager, self._activations
        for_lines = {
            events.LINE: manager.handle_line_event,
            events.PY_RETURN: manager.handle_return_event,
            events.RAISE: manager.handle_raise_event,
            events.RERAISE: manager.handle_reraise_event,
        }
        for_calls = {
            events.PY_START: _with_frame(activations.start),
            events.PY_RESUME: _with_frame(activations.start_or_resume),
            events.PY_THROW: _with_frame(activations.throw_into),
            events.LINE: _with_frame(activations.begin_line),
            events.PY_YIELD: lambda code, offset, value: activations.suspend(quiet.get_frame(1), value),
            events.PY_RETURN: _with_frame(activations.end),
            events.PY_UNWIND: _with_frame(activations.end),
        }
        self._use(self._lines_tool, for_lines, events.RAISE | events.RERAISE)
        self._use(self._calls_tool, for_calls, events.PY_THROW | events.PY_UNWIND)

    def listen_to(self, code: CodeType) -> None:
        events = monitoring.events
        calls = events.PY_START | events.PY_RETURN
        if has_own_lines(code):
            calls |= events.PY_RESUME | events.PY_YIELD | events.LINE
        else:
            monitoring.set_local_events(self._lines_tool, code, events.LINE | events.PY_RETURN)
        monitoring.set_local_events(self._calls_tool, code, calls)


def for_this_python(manager: Any, activations: Activations, timed: dict[int, int]) -> Hooks:
    """`manager` is line_profiler's. `timed` has the id of each timed code object."""
    return _TraceHook(manager, activations, timed) if monitoring is None else _Monitoring(manager, activations)
