"""Drives line_profiler's compiled core. Every use of its private names is in this file."""

from __future__ import annotations

import os
import shlex
import sys
from functools import partial
from time import CLOCK_MONOTONIC, clock_gettime_ns
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

from tbprof.agent import native
from tbprof.agent.atomic import in_one_go
from tbprof.agent.engines.engine import Unavailable, this_python

Key = tuple[str, int, str]  # file, first line, name: how line_profiler knows a function
Figures = dict[int, tuple[int, int]]  # line -> hits, nanoseconds

_monitoring: Any = getattr(sys, "monitoring", None)
_UNRESERVED_TOOL_IDS = (4, 3)  # the profiler's id stays free for the program


def _load_core(own_folder: str) -> Any:
    """The package around the core imports third-party modules, of which the program may need other versions."""
    package, switches = ModuleType("line_profiler"), ModuleType("line_profiler._diagnostics")
    vars(switches).update(WRAP_TRACE=False, SET_FRAME_LOCAL_TRACE=False, USE_LEGACY_TRACE=_monitoring is None)
    sys.modules.update({module.__name__: module for module in (package, switches)})
    folders = [own_folder, *(os.path.join(entry, "line_profiler") for entry in sys.path)]
    core = native.load_extension("line_profiler._line_profiler", [folder for folder in folders if folder])
    if not hasattr(core, "_LineProfilerManager"):
        raise Unavailable(
            f"{this_python()} has no line_profiler 5 that is built for it. "
            f"Run: {shlex.quote(sys.executable)} -m pip install 'line_profiler>=5.1,<6'"
        )
    return core


class LineTracer:
    def __init__(self, own_folder: str) -> None:
        core = _load_core(own_folder)

        class Profiler(core.LineProfiler):  # type: ignore[misc, name-defined]
            # The hooks are set here, for all threads, so disable() is left with forgetting the lines under way.
            _manager = SimpleNamespace(_handle_disable_event=lambda profiler: None)

        self.key_of = core.label
        self._profiler = Profiler()
        self._hook = core._LineProfilerManager(0, False, False)
        self._nanoseconds_per_tick = self._profiler.timer_unit * 1e9
        self._tool = 0

    def start(self) -> None:
        self._hook.active_instances.add(self._profiler)
        if _monitoring is None:
            self.begin_thread()
            return
        self._tool = next(tool for tool in _UNRESERVED_TOOL_IDS if _monitoring.get_tool(tool) is None)
        _monitoring.use_tool_id(self._tool, "tbprof lines")
        events = _monitoring.events
        for event, callback in (
            (events.LINE, self._hook.handle_line_event),
            (events.PY_RETURN, self._hook.handle_return_event),
            (events.PY_YIELD, self._hook.handle_yield_event),
            (events.RAISE, self._hook.handle_raise_event),
            (events.RERAISE, self._hook.handle_reraise_event),
        ):
            _monitoring.register_callback(self._tool, event, callback)
        # The others are turned on for each function, so that the rest of the program runs at full speed.
        _monitoring.set_events(self._tool, events.RAISE | events.RERAISE)

    def stop(self) -> None:
        self._hook.active_instances.clear()

    def begin_thread(self) -> None:
        if _monitoring is None:
            # At its first event, line_profiler sets the hook again. This one is of a kind that it otherwise ignores.
            in_one_go(partial(sys.settrace, self._hook), partial(self._hook, sys._getframe(), "opcode", None))

    @property
    def hears_this_thread(self) -> bool:
        return _monitoring is not None or sys.gettrace() is self._hook

    def forget_lines_under_way(self) -> None:
        """Those of the calling thread."""
        self._profiler.disable()

    def timed_copy(self, code: CodeType) -> CodeType:
        """line_profiler knows code by the hash of its bytecode, which it makes unique by padding a copy."""
        holder = SimpleNamespace(__code__=code)
        self._profiler.add_function(holder)
        copy: CodeType = holder.__code__
        if _monitoring is not None:
            events = _monitoring.events
            _monitoring.set_local_events(self._tool, copy, events.LINE | events.PY_RETURN | events.PY_YIELD)
        return copy

    def read(self) -> dict[Key, Figures]:
        """A line is counted once it has ended."""
        return {
            key: {line: (hits, round(ticks * self._nanoseconds_per_tick)) for line, hits, ticks in rows}
            for key, rows in self._profiler.get_stats().timings.items()
        }

    def time_under_way(self, code: CodeType) -> int | None:
        """For how long the calling thread has been on its present line of `code`, if that is not counted yet."""
        try:
            began = self._profiler.c_last_time[hash(code.co_code)]["time"]
        except KeyError:
            return None
        # line_profiler's clock, which on macOS is not that of time.monotonic.
        return max(clock_gettime_ns(CLOCK_MONOTONIC) - round(began * self._nanoseconds_per_tick), 0)
