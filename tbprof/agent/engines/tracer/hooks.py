"""How the C tracer hears of calls."""

from __future__ import annotations

import sys
from functools import partial
from typing import Any

from tbprof.agent.atomic import in_one_go
from tbprof.agent.engines.engine import Unavailable

_TOOL_IDS = (4, 3)  # those that no kind of tool has a claim to, so the program's own cProfile or debugger still works


class MonitoringHooks:
    """Python 3.12 and later: one set of callbacks covers every thread, whoever started it."""

    def __init__(self, tracer: Any, builtins: bool) -> None:
        self._monitoring = monitoring = sys.modules["sys"].monitoring
        free = [tool for tool in _TOOL_IDS if monitoring.get_tool(tool) is None]
        if not free:
            raise Unavailable("other tools hold sys.monitoring's spare ids. Turn one off, or use `tbprof sample`.")
        self._tool, self._events = free[0], 0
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
        self._monitoring.set_events(self._tool, 0)

    def thread_is_hooked(self) -> bool:
        return True


class ProfileHooks:
    def __init__(self, tracer: Any, builtins: bool) -> None:
        self.attach = self.attach_thread = partial(in_one_go, partial(tracer.hook_thread, builtins))
        self.thread_is_hooked = partial(tracer.thread_is_hooked)

    def detach(self) -> None:
        if self.thread_is_hooked():
            in_one_go(partial(sys.setprofile, None))


def hooks_for(tracer: Any, builtins: bool) -> MonitoringHooks | ProfileHooks:
    return (MonitoringHooks if sys.version_info >= (3, 12) else ProfileHooks)(tracer, builtins)
