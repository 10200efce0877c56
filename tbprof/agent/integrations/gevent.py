"""gevent: its WSGI server, the greenlets that a unit spawns, and their waits for a turn."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from tbprof.agent import labels, quiet
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import assign, route_application
from tbprof.agent.work import handoff, queues, unit, wsgi
from tbprof.agent.work.arrivals import UNKNOWN, Server, descriptor_of

INTEGRATION = Integration("gevent", tested="26.9")

_READ, _WRITE = 1, 2
_LONGEST_SLEEP = 1e9  # seconds; a sleep may be infinite
_SHORTEST_WAIT = 1_500_000  # nanoseconds. An idle hub is about this late too, as it rounds timeouts up
_SERVER = Server(queues.LOOP, lambda environ, start_response: descriptor_of(start_response.__self__.socket))


@INTEGRATION.on_import("gevent.pywsgi")
def _server(module: Any) -> None:
    route_application(module.WSGIHandler, "application", ("gevent.pywsgi",), partial(wsgi.serve, server=_SERVER))


@INTEGRATION.on_import("gevent.greenlet")
def _spawning(module: Any) -> None:
    module.Greenlet.add_spawn_callback(partial(INTEGRATION.ask, handoff.to_greenlet))


@INTEGRATION.on_import("gevent.hub")
def _hubs(module: Any) -> None:
    hub_class = module.Hub
    handoff.keep_from_hubs(lambda greenlet: isinstance(greenlet, hub_class))
    assign(hub_class, "wait", queues.compiled.timing_waits(hub_class.wait, _before_wait))


@labels.untraced
def _before_wait(watcher: Any) -> Callable[[], None] | None:
    """Only for a socket that is read, and for a timer, can we tell when the wait could have ended."""
    if (waiter := unit.current()) is None:
        return None
    kind, now = watcher.__class__.__name__, quiet.now()
    if kind == "io" and watcher.events & (_READ | _WRITE) == _READ:
        return partial(_after_wait, waiter, now, watcher.fd)
    # Until a timer is started, libev keeps its length in `at`.
    seconds = getattr(watcher, "at", None) if kind == "timer" else None
    if seconds is None or seconds > _LONGEST_SLEEP:
        return None
    return partial(_after_wait, waiter, now + int(seconds * 1e9), UNKNOWN)


@labels.untraced
def _after_wait(waiter: unit.Unit, ready: int, descriptor: int) -> None:
    """From when the data came or the timer was due, the greenlet was waiting for the hub."""
    now = quiet.now()
    if descriptor != UNKNOWN:
        _, unread, came = queues.compiled.inflow(descriptor)
        ready = max(ready, came) if unread and came else now
    if now - ready >= _SHORTEST_WAIT:
        waiter.waited(queues.LOOP, ready, now, now - ready)
