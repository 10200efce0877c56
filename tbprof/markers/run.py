"""The tbprof run that this process is part of, if there is one."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

# An "events" row of the recording: kind, name, thread id, start, duration, domain, value, scope.
Row = tuple[str, str, int, int, int, str, float, str]

# The agent is not in sys.modules: it hides there from the program, along with all that it imported.
_agent: Any = getattr(sys, "_tbprof", None)
add_event: Callable[[Row], None] | None = _agent.add_event if _agent and _agent.takes_events() else None


def unseen(function: F) -> F:
    """Keep what `function` calls out of the profile. Outside a run this costs nothing."""
    if add_event is None:
        return function
    enter, leave = _agent.enter_profiler_work, _agent.leave_profiler_work

    @wraps(function)
    def as_own_work(*args: Any, **keywords: Any) -> Any:
        token = enter()
        try:
            return function(*args, **keywords)
        finally:
            leave(token)

    return cast(F, as_own_work)
