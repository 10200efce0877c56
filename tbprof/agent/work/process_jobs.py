"""Lets a route's name follow a job to a pool's process. The name travels with the job, and comes off with it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from tbprof.agent import journal, labels, quiet
from tbprof.agent.patching import hide_frame
from tbprof.agent.work import routes, unit

T = TypeVar("T")
Ticket = tuple[str, str]  # the kind of unit, and the route. Plain text, which a process without the agent can unpickle

ATTRIBUTE = "_tbprof_route"


@labels.untraced
def ticket() -> Ticket | None:
    running = unit.current()
    return (running.route.unit_kind, running.route.route) if running is not None and running.route.route else None


def _run(given: Ticket, function: Callable[..., T], /, *args: Any, **keywords: Any) -> T:
    route = routes.named(*given, routes.BY_RULE)
    began, token = quiet.now(), labels.enter(route.tag)
    try:
        return route.visibly(function)(*args, **keywords)
    except BaseException:
        hide_frame()
        raise
    finally:
        labels.leave(token)
        labels.untraced(journal.add)("jobs", rows=[(route.route, quiet.now() - began)])


def for_route(given: Ticket | None, function: Callable[..., T]) -> Callable[..., T]:
    """In the pool's process."""
    return function if given is None else partial(_run, given, function)
