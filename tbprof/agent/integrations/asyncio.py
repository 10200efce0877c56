"""asyncio and uvloop: waits for a turn of the loop, and for locks and semaphores.

A sampler is also shown which unit each callback works for. Tracers read that from the context by themselves.
"""

from __future__ import annotations

from typing import Any

from tbprof.agent import labels
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.integrations.limits import ASYNC_LOCK, SEMAPHORE, Limit, measure_lock, measure_semaphore
from tbprof.agent.patching import assign, replaces
from tbprof.agent.work import arrivals, holders, unit
from tbprof.agent.work.queues import compiled

INTEGRATION = Integration("asyncio", tested="of Python 3.10 to 3.15")


def _time_turns(loop: type, **ways: int) -> None:
    for name, way in ways.items():
        assign(loop, name, compiled.timing_turns(getattr(loop, name), way))


@INTEGRATION.on_import("asyncio.base_events")
def _turns(module: Any) -> None:
    # Its call_later goes through call_at.
    ways = {"call_soon": compiled.SOON, "call_soon_threadsafe": compiled.FROM_THREAD, "call_at": compiled.AT}
    _time_turns(module.BaseEventLoop, **ways)


@INTEGRATION.on_import("asyncio.selector_events")
def _readers(module: Any) -> None:
    _time_turns(module.BaseSelectorEventLoop, add_reader=compiled.READER)


@INTEGRATION.on_import("asyncio.tasks")
def _tasks(module: Any) -> None:
    running_loop, current_task = module.events._get_running_loop, module.current_task
    holders.runner_finders.insert(0, lambda: (loop := running_loop()) and current_task(loop))


@INTEGRATION.on_import("asyncio.locks")
def _locks(module: Any) -> None:
    for owner, limit in (
        (module.Lock, Limit(INTEGRATION, ASYNC_LOCK, measure_lock)),
        (module.Semaphore, Limit(INTEGRATION, SEMAPHORE, measure_semaphore)),
    ):
        limit.hook_acquire(owner, "acquire")
        limit.hook_release(owner, "release")


@INTEGRATION.on_import("asyncio.events")
def _callbacks(module: Any) -> None:
    original = module.Handle._run

    def run(self: Any) -> Any:
        owner = unit.of_context(self._context)
        return original(self) if owner is None else owner.route.visibly(original)(self)

    if labels.name_frames:
        replaces(module.Handle, "_run")(run)


@INTEGRATION.on_import("uvloop")
def _compiled_callbacks(module: Any) -> None:
    """Its handles are compiled, but every step of a task is scheduled through this method."""
    original = module.Loop.call_soon

    def call_soon(self: Any, callback: Any, *args: Any, context: Any = None) -> Any:
        owner = unit.current() if context is None else unit.of_context(context)
        return original(self, callback if owner is None else owner.route.visibly(callback), *args, context=context)

    if labels.name_frames:
        assign(module.Loop, "call_soon", call_soon)


@INTEGRATION.on_import("uvloop")
def _compiled_turns(module: Any) -> None:
    arrivals.watch_library(module.loop.Loop, reads_sockets=True)
    # Its call_at goes through call_later.
    ways = {"call_soon": compiled.SOON, "call_soon_threadsafe": compiled.FROM_THREAD, "call_later": compiled.LATER}
    _time_turns(module.Loop, add_reader=compiled.READER, **ways)
