"""Tells the engine of greenlet switches, since each greenlet has a stack of its own, and passes labels on."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from tbprof.agent import threads
from tbprof.agent.imports import when_imported
from tbprof.agent.work import handoff, holders
from tbprof.agent.work.queues import compiled


def install(on_switch: Callable[[Any, Any], None]) -> None:
    def trace(event: str, pair: tuple[Any, Any]) -> None:
        # greenlet suspends profile hooks while this runs.
        on_switch(*pair)
        handoff.on_switch(*pair)
        if handoff.is_hub(pair[0]):
            compiled.begin_greenlet_turn()

    def hook(module: Any) -> None:
        trace_this_thread = partial(module.settrace, trace)
        if module.gettrace() is None:
            trace_this_thread()
        threads.on_start(trace_this_thread)
        holders.runner_finders.append(lambda: running if (running := module.getcurrent()).parent is not None else None)

    when_imported("greenlet", hook)
