"""Tells the engine of greenlet switches, since each greenlet has a stack of its own, and passes labels on."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from tbprof.agent import threads
from tbprof.agent.imports import when_imported
from tbprof.agent.work import handoff, holders, unit
from tbprof.agent.work.queues import compiled

_paused = False
_trace_this_thread: Callable[[], None] = lambda: None  # noqa: E731


def pause() -> None:
    """Each thread drops our trace function at its next switch."""
    global _paused
    _paused = True


def resume() -> None:
    """greenlet lets a thread set only its own trace function, so other threads that are running go without."""
    global _paused
    _paused = False
    _trace_this_thread()


def install(on_switch: Callable[[Any, Any], None]) -> None:
    def trace(set_trace: Callable[[Any], Any], event: str, pair: tuple[Any, Any]) -> None:
        # greenlet suspends profile hooks while this runs.
        if _paused:
            set_trace(None)
            return
        on_switch(*pair)
        handoff.on_switch(*pair)
        unit.note_suspended_greenlet(pair[0])
        if handoff.is_hub(pair[0]):
            compiled.begin_greenlet_turn()

    def hook(module: Any) -> None:
        global _trace_this_thread
        ours = partial(trace, module.settrace)

        def trace_unless_traced() -> None:
            if module.gettrace() is None:
                module.settrace(ours)

        _trace_this_thread = trace_unless_traced
        trace_unless_traced()
        threads.on_start(partial(module.settrace, ours))
        holders.runner_finders.append(lambda: running if (running := module.getcurrent()).parent is not None else None)

    when_imported("greenlet", hook)
