"""How the C tracer hears of calls."""

from __future__ import annotations

import sys
from functools import cache, partial
from typing import Any

from tbprof.agent import imports
from tbprof.agent.engines.engine import Unavailable

_TOOL_IDS = (4, 3)  # those that no kind of tool has a claim to, so the program's own cProfile or debugger still works


class MonitoringHooks:
    """Python 3.12 and later: one set of callbacks covers every thread, whoever started it."""

    def __init__(self, tracer: Any, builtins: bool) -> None:
        self._monitoring = monitoring = sys.modules["sys"].monitoring
        free = [tool for tool in _TOOL_IDS if monitoring.get_tool(tool) is None]
        if not free:
            raise Unavailable("other tools hold sys.monitoring's spare ids. Turn one off, or use `tbprof sample`.")
        self._tool: int | None = free[0]
        self._events = 0
        monitoring.use_tool_id(self._tool, "tbprof")
        for name, callback in tracer.callbacks.items():
            if builtins or name.startswith("PY_"):
                event = getattr(monitoring.events, name)
                monitoring.register_callback(self._tool, event, callback)
                self._events |= event

    def attach(self) -> None:
        self._monitoring.set_events(self._tool, self._events)

    def attach_thread(self) -> None:
        pass

    def detach(self) -> None:
        tool, self._tool = self._tool, None
        if tool is not None:
            self._monitoring.set_events(tool, 0)
            self._monitoring.free_tool_id(tool)

    def thread_lost_hook(self) -> bool:
        return False

    def retake_lost(self) -> bool:
        return False


@cache
def _share_with_the_programs_profilers(tracer: Any) -> None:
    def share_with_cprofile(module: Any) -> None:
        tracer.share_hook_with(module.Profiler.enable)
        tracer.share_hook_with(module.Profiler.disable)

    tracer.share_hook_with(sys.setprofile)
    imports.when_imported("_lsprof", share_with_cprofile)


class ProfileHooks:
    """Before Python 3.12, each thread has a hook of its own."""

    def __init__(self, tracer: Any, builtins: bool) -> None:
        _share_with_the_programs_profilers(tracer)
        self.attach = partial(tracer.hook_all_threads, builtins)
        self.attach_thread = partial(tracer.hook_thread, builtins)
        self.detach = partial(tracer.unhook_all_threads)
        self.thread_lost_hook = partial(tracer.thread_lost_hook)
        self.retake_lost = partial(tracer.retake_lost_hooks)


def hooks_for(tracer: Any, builtins: bool) -> MonitoringHooks | ProfileHooks:
    return (MonitoringHooks if sys.version_info >= (3, 12) else ProfileHooks)(tracer, builtins)
