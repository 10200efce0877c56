"""A dashboard's callbacks as units, with each second counted once.

The first callback that a message leads to takes that message's unit over, and each later one is a unit of its own.
A callback that another one sets off, or that runs as a page is built, is part of that.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import partial
from operator import getitem
from types import CoroutineType
from typing import Any, TypeVar

from tbprof.agent import labels
from tbprof.agent.work import events, one_at_a_time, routes, unit
from tbprof.agent.work.callback_names import BY_FRAMEWORK, Name
from tbprof.agent.work.unit import Unit
from tbprof.recording.writer import INTERRUPTED, LONG_LIVED

T = TypeVar("T")

# Exceptions by which a callback tells its framework that there is nothing to update, by package and name.
_SIGNALS = {("dash", "PreventUpdate"), ("param", "Skip")}

# A unit that was taken over by a callback which has since returned.
_spent: ContextVar[Unit | None] = ContextVar("tbprof.spent", default=None)
_get_spent, _set_spent = partial(_spent.get), partial(_spent.set)
_partition = partial(str.partition)
_claim_arrival, _hand_over = labels.untraced(events.claim), labels.untraced(one_at_a_time.hand_over)


def outcome(error: BaseException) -> int:
    kind = error.__class__
    return 0 if (_partition(kind.__module__, ".")[0], kind.__name__) in _SIGNALS else unit.outcome(error)


def end(ongoing: Unit, flags: int = 0) -> None:
    """End a unit now, whoever holds it."""
    while ongoing.in_flight:
        ongoing.finish(flags)


def hide_own_frames(error: BaseException) -> None:
    """Dashboards show tracebacks on their pages. Follow this with a bare `raise`, which adds no frame."""
    token = labels.enter(labels.PROFILER)
    kept, entry = [], error.__traceback__
    while entry is not None:
        if not str(entry.tb_frame.f_globals.get("__name__")).startswith("tbprof.agent."):
            kept.append(entry)
        entry = entry.tb_next
    for outer in reversed(kept):
        outer.tb_next, entry = entry, outer
    error.__traceback__ = entry
    labels.leave(token)


def is_settled() -> bool:
    """Whether a callback that ran now would only be part of the running unit, so that its name is not needed."""
    outer = unit.current()
    if outer is None:
        return not labels.ready  # a unit would end start-up
    if outer.route.unit_kind not in (routes.MESSAGE, routes.CALLBACK):
        return True
    return outer.rank >= routes.BY_FUNCTION and outer is not _get_spent()


def begin(name: Name) -> Unit:
    return Unit(routes.named(routes.CALLBACK, name.text, name.rank), name.rank)


def _take_over(outer: Unit, name: Name) -> bool:
    if outer.rank > BY_FRAMEWORK or not outer.hold():
        return False
    outer.rename(routes.CALLBACK, name.text, name.rank)
    if name.rank > BY_FRAMEWORK:
        _claim_arrival(outer)
    return True


def is_placeholder(running: Unit) -> bool:
    """Whether it is an event that none of the program's functions has answered yet."""
    return running.rank <= BY_FRAMEWORK and running.route.unit_kind in (routes.MESSAGE, routes.CALLBACK)


def until_done(name: Name, submit: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    """Call `submit`, which gives a future. An event's unit stays open until then, for a callback to take over."""
    event = unit.current()
    if event is None or not is_placeholder(event) or not event.hold():
        return submit(*args, **keywords)
    event.rename(routes.CALLBACK, name.text, name.rank)
    event.entry = None  # it no longer keeps later events waiting
    try:
        future = submit(*args, **keywords)
    except BaseException:
        event.finish()
        raise
    future.add_done_callback(lambda _: event.finish())
    return future


def call(name: Name | None, function: Callable[..., T], /, *args: Any, **keywords: Any) -> T:
    """Call a callback that something has set off. Without a `name`, it is just called."""
    own, flags = None, 0
    try:
        if name is None or is_settled():
            return function(*args, **keywords)
        outer = unit.current()
        if outer is None or outer is _get_spent():
            own = begin(name)
            if outer is not None:
                _hand_over(outer, own)
                end(outer)
        elif _take_over(outer, name):
            own = outer
        else:
            outer.rename(routes.CALLBACK, name.text, name.rank)
            return outer.run(function, *args, **keywords)
        return own.run(function, *args, **keywords)
    except BaseException as error:
        flags = outcome(error)
        hide_own_frames(error)
        raise
    finally:
        if own is not None:
            own.finish(flags)
            if own.in_flight and name is not None and name.rank > BY_FRAMEWORK:
                _set_spent(own)


def _begin_scheduled(name: Name) -> Unit:
    """The unit in a task's context is the one that scheduled it, unless the framework has just begun one for it."""
    outer = unit.current()
    if outer is not None and outer.route.unit_kind == routes.CALLBACK and _take_over(outer, name):
        return outer
    return begin(name)


async def _finish_after(own: Unit, awaitable: Awaitable[T], stream: bool) -> T:
    # Should the process end first, this was a loop that nobody waited for.
    own.flags |= LONG_LIVED
    flags = 0
    try:
        return await own.awaited(awaitable)
    except BaseException as error:
        flags = outcome(error)
        hide_own_frames(error)
        raise
    finally:
        if not (stream and flags == INTERRUPTED):
            own.flags &= ~LONG_LIVED
        own.finish(flags)


async def awaited(name: Name | None, awaitable: Awaitable[T], stream: bool = False) -> T:
    """Await a callback that has a task of its own. A `stream` that has to be cancelled is taken to have no end."""
    if name is None or not labels.ready:
        return await awaitable
    return await _finish_after(_begin_scheduled(name), awaitable, stream)


def scheduled(name: Name, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    """Call a callback whose turn has come. If it gives a coroutine, the caller must await that."""
    own = _begin_scheduled(name)
    try:
        result = own.run(function, *args, **keywords)
    except BaseException as error:
        own.finish(outcome(error))
        hide_own_frames(error)
        raise
    if result.__class__ is CoroutineType:
        return _finish_after(own, result, False)
    own.finish()
    return result


class Watched(partial[Any]):
    """Stands for a callback in its framework's list. It equals the callback, has its signature and pickles as it."""

    __wrapped__: Callable[..., Any]

    def __eq__(self, other: object) -> bool:
        return bool(self.__wrapped__ == (other.__wrapped__ if isinstance(other, Watched) else other))

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce__(self) -> tuple[Any, ...]:
        return getitem, ((self.__wrapped__,), 0)


def standing_for(original: Callable[..., Any], function: Callable[..., Any], /, *args: Any) -> Watched:
    stand_in = Watched(function, *args)
    stand_in.__wrapped__ = original
    return stand_in


def watched(callback: Callable[..., Any], name: Name | None) -> Callable[..., Any]:
    if name is None or isinstance(callback, Watched):
        return callback
    return standing_for(callback, call, name, callback)
