"""Drives line_profiler's compiled core. Every use of its private names is in this file."""

from __future__ import annotations

import os
import shlex
import sys
import weakref
from collections import defaultdict
from functools import partial
from time import CLOCK_MONOTONIC, clock_gettime_ns
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from tbprof.agent import native
from tbprof.agent.engines.engine import Unavailable
from tbprof.agent.engines.lines import hooks
from tbprof.agent.engines.lines.activations import Activations, has_own_lines


class Figures(NamedTuple):
    hits: int = 0
    time: int = 0

    def plus(self, hits: int, time: int) -> Figures:
        return Figures(self.hits + hits, self.time + time)


def _load_core(own_folder: str) -> Any:
    """The package around the core imports third-party modules, of which the program may need other versions."""
    package, switches = ModuleType("line_profiler"), ModuleType("line_profiler._diagnostics")
    vars(switches).update(WRAP_TRACE=False, SET_FRAME_LOCAL_TRACE=False, USE_LEGACY_TRACE=hooks.monitoring is None)
    sys.modules.update({module.__name__: module for module in (package, switches)})
    folders = [own_folder, *(os.path.join(entry, "line_profiler") for entry in sys.path)]
    core = native.load_extension("line_profiler._line_profiler", [folder for folder in folders if folder])
    if not hasattr(core, "_LineProfilerManager"):
        raise Unavailable(
            f"{native.this_python()} has no line_profiler 5 that is built for it. "
            f"Run: {shlex.quote(sys.executable)} -m pip install 'line_profiler>=5.1,<6'"
        )
    core.sys = sys  # the agent's, which the program cannot patch
    return core


class LineTracer:
    """Knows each listing by a number, and holds on to none of the program's code."""

    def __init__(self, own_folder: str) -> None:
        core = _load_core(own_folder)

        class Profiler(core.LineProfiler):  # type: ignore[misc, name-defined]
            # The hooks are set here, for all threads, so disable() is left with forgetting the lines under way.
            _manager = SimpleNamespace(_handle_disable_event=lambda profiler: None)

        self._profiler = Profiler()
        self._manager = core._LineProfilerManager(0, False, False)
        self._nanoseconds_per_tick = self._profiler.timer_unit * 1e9
        self._listing_of_code: dict[int, int] = {}  # by identity, as code from different files can compare equal
        self._watchers: dict[int, weakref.ref[CodeType]] = {}
        self._padded: dict[tuple[int, bytes, tuple[object, ...]], bytes] = {}
        self._activations = Activations(self._listing_of_code)
        self.hooks = hooks.for_this_python(self._manager, self._activations, self._listing_of_code)

    def start(self) -> None:
        self._manager.active_instances.add(self._profiler)
        self.hooks.start()

    def stop_counting(self) -> None:
        self._manager.active_instances.clear()
        self._activations.end_all()

    def stop(self) -> None:
        self.stop_counting()
        self._listing_of_code.clear()

    def forget_lines_under_way(self) -> None:
        """In a forked child."""
        self._profiler.disable()
        self._activations.forget_those_under_way()

    def listing_of(self, code: CodeType) -> int | None:
        """None unless this very code is a timed copy."""
        return self._listing_of_code.get(id(code))

    def is_line_profilers(self, code: CodeType) -> bool:
        return not has_own_lines(code)

    def _padded_bytecode(self, code: CodeType, listing: int) -> bytes:
        """line_profiler knows code by the hash of its bytecode, which it makes unique by padding.

        It keeps what it is given for ever, so it gets a husk, and only once however often a script is compiled.
        """
        key = (listing, code.co_code, tuple(code.co_lines()))
        if key not in self._padded:
            husk = code.replace(co_filename=str(listing), co_consts=(None,) * len(code.co_consts))
            holder = SimpleNamespace(__code__=husk)
            self._profiler.add_function(holder)
            self._padded[key] = holder.__code__.co_code
        return self._padded[key]

    def timed_copy(self, code: CodeType, listing: int) -> CodeType:
        copy = code.replace(
            co_code=self._padded_bytecode(code, listing) if self.is_line_profilers(code) else code.co_code
        )
        self.time_in_place(copy, listing)
        return copy

    def time_in_place(self, code: CodeType, listing: int) -> None:
        """Only for a timed copy, or for code that is not line_profiler's."""
        self._listing_of_code[id(code)] = listing
        self._watchers[id(code)] = weakref.ref(code, partial(self._forget, id(code)))
        self.hooks.listen_to(code)

    def _forget(self, identity: int, _: object) -> None:
        self._listing_of_code.pop(identity, None)
        del self._watchers[identity]

    def read(self) -> dict[int, dict[int, Figures]]:
        """By listing and line. A line's time is counted once it has ended."""
        totals: dict[int, dict[int, Figures]] = defaultdict(partial(defaultdict, Figures))
        for (listing, _, _), rows in self._profiler.get_stats().timings.items():
            for line, hits, ticks in rows:
                totals[int(listing)][line] = Figures(hits, round(ticks * self._nanoseconds_per_tick))
        own_hits, own_times = self._activations.hits.copy(), self._activations.times.copy()
        for place in own_hits.keys() | own_times.keys():
            listing, line = place
            totals[listing][line] = totals[listing][line].plus(own_hits.get(place, 0), own_times.get(place, 0))
        return totals

    def time_under_way(self, code: CodeType) -> int | None:
        """For how long the calling thread has been on its present line of `code`, if that is not counted yet."""
        try:
            began = self._profiler.c_last_time[hash(code.co_code)]["time"]
        except KeyError:
            return None
        # line_profiler's clock, which on macOS is not that of time.monotonic.
        return max(clock_gettime_ns(CLOCK_MONOTONIC) - round(began * self._nanoseconds_per_tick), 0)
