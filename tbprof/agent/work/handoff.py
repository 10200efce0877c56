"""Lets a unit's label follow its work to other threads and greenlets. The program's own context variables stay behind.

A job for a pool has an end, so it can always carry the label. A thread or a greenlet may live on. It gets the label
where the engine keeps accounts, which take the label back at the unit's end. A mere tag would stay for ever.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import Context, ContextVar
from functools import partial
from typing import Any, TypeVar

from tbprof.agent import threads
from tbprof.agent.work import unit
from tbprof.agent.work.unit import Unit

T = TypeVar("T")

# The unit that this thread or greenlet was lent to as a whole, as opposed to one that it has entered for a while.
_lent: ContextVar[Unit | None] = ContextVar("tbprof.lent", default=None)
lent_to = partial(_lent.get)
_set_lent = partial(_lent.set)

# Modules whose threads wait for work rather than do it. That of threading is Timer.
_keepers = {"threading"}
_hub_tests: list[Callable[[Any], bool]] = []
_short_lived: set[object] = set()  # the code of threads that have been seen to end before their unit


def keep_from_threads_of(module: str) -> None:
    _keepers.add(module)


def keep_from_hubs(is_hub: Callable[[Any], bool]) -> None:
    """A hub is a child of the main greenlet, and yet works for all."""
    _hub_tests.append(is_hub)


def is_hub(greenlet: Any) -> bool:
    for test in _hub_tests:  # noqa: SIM110
        if test(greenlet):
            return True
    return False


def _job(owner: Unit, function: Callable[..., T], /, *args: Any, **keywords: Any) -> T:
    return owner.run(function, *args, **keywords) if owner.in_flight else function(*args, **keywords)


def carry(function: Callable[..., T]) -> Callable[..., T]:
    """`function`, which will work for the running unit wherever it is called, if that has not ended by then."""
    owner = unit.current()
    return function if owner is None else partial(_job, owner, function)


def lend(owner: Unit) -> None:
    """From here on, this thread or greenlet works for `owner`."""
    _set_lent(owner)
    owner.enter()


def to_greenlet(greenlet: Any) -> None:
    """Call as the running code spawns `greenlet`."""
    owner = unit.current()
    if owner is not None and owner.has_account and greenlet.gr_context is None:
        greenlet.gr_context = Context()
        greenlet.gr_context.run(lend, owner)


def on_switch(origin: Any, target: Any) -> None:
    """Call in `target`, after a switch. A greenlet that its parent calls upon works for the parent's unit."""
    if target.parent is origin and origin.gr_context is not None and unit.current() is None:
        owner = unit.of_context(origin.gr_context)
        if owner is not None and owner.has_account and not is_hub(target):
            lend(owner)


def _thread(owner: Unit, code: object, function: Callable[..., object], /, *args: Any, **keywords: Any) -> None:
    if owner.has_account or code in _short_lived:
        # From Python 3.14, a thread runs its target in a context that start() has made.
        context = getattr(getattr(function, "__self__", None), "_context", None)
        if context.__class__ is Context:
            context.run(lend, owner)
        lend(owner)
        owner.route.visibly(function)(*args, **keywords)
    else:
        function(*args, **keywords)
        if owner.in_flight:
            _short_lived.add(code)


def _to_thread(function: Any) -> Any:
    owner = unit.current()
    if owner is None:
        return function
    thread = getattr(function, "__self__", None)
    target = getattr(thread, "_target", None) or getattr(thread, "run", function)
    if getattr(target, "__module__", None) in _keepers:
        return function
    return partial(_thread, owner, getattr(target, "__code__", type(target)), function)


def watch_threads() -> None:
    threads.before_start(_to_thread)
