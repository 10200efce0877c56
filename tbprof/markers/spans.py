"""A stretch of time with a name: what tasks, frames and events have in common."""

from __future__ import annotations

import sys
from _thread import get_ident
from collections.abc import AsyncGenerator, Callable, Generator
from functools import partial, wraps
from types import SimpleNamespace
from typing import Any, TypeVar, cast

from tbprof.markers.recorder import recorder
from tbprof.markers.run import F, add_event, unseen
from tbprof.recording.clock import monotonic_ns

S = TypeVar("S", bound="Span")

# Behind `partial`, a profile hook does not hear of the call.
_caller = partial(sys._getframe, 1)


class Named:
    def __init__(self, name: str) -> None:
        if name.__class__ is not str and not isinstance(name, str):
            raise TypeError(f"{type(self).__name__} names must be str, not {type(name).__name__}")
        self.name = name

    @property
    def handle(self) -> SimpleNamespace:
        """Code written for MXNet tests `handle.value` to learn whether profiling is supported."""
        return SimpleNamespace(value=id(self))

    def __str__(self) -> str:
        return self.name


class _Start:
    __slots__ = ("block", "ident", "moment", "siblings", "thread")

    block: int  # the frame of the `with` statement, or 0
    ident: int
    moment: int  # 0 if nothing was being recorded
    thread: int
    siblings: list[object]  # the spans that are open on that thread


class Span(Named):
    """One object may be running many times at once: in several threads, in coroutines, or recursively."""

    _kind: str

    def __init__(self, name: str, domain: str) -> None:
        super().__init__(name)
        self._domain = domain
        self._starts: list[_Start] = []
        # Counts the starts that were made while the profiler was off, which are older than all in `_starts`. It is a
        # list because `append` and `pop` need no lock.
        self._unrecorded: list[None] = []

    # The next four methods each handle a profiler that is off inline, as calling a helper would double their cost.

    @unseen
    def start(self) -> None:
        if recorder.on or self._starts:
            self._begin(None)
        else:
            self._unrecorded.append(None)

    @unseen
    def stop(self) -> None:
        if self._starts or not self._unrecorded:
            self._end(None)
        else:
            self._unrecorded.pop()

    def __enter__(self: S) -> S:
        # Under a recording command, always use `_begin`, which is hidden. A plain `append` would show in the profile.
        if recorder.on or self._starts or add_event:
            self._begin(_caller())
        else:
            self._unrecorded.append(None)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._starts or not self._unrecorded or add_event:
            self._end(_caller())
        else:
            self._unrecorded.pop()

    @unseen
    def _begin(self, frame: object) -> None:
        start = _Start()
        start.block, start.ident, start.moment = id(frame) if frame else 0, get_ident(), 0
        if recorder.on:
            thread = recorder.this_thread
            start.thread, start.siblings = thread.id, thread.open_spans
            start.siblings.append(start)
            start.moment = monotonic_ns()
        self._starts.append(start)

    def _matching_start(self, block: int) -> _Start | None:
        """The start that this stop ends, or None if that start was not recorded.

        It is the one from the same `with` statement, or else this thread's latest, or else the earliest of any thread.
        """
        starts, ident = self._starts[::-1], get_ident()
        for start in starts:
            if start.block == block and (block or start.ident == ident):
                return start
        if self._unrecorded:
            return None
        if not starts:
            raise RuntimeError(
                f"{type(self).__name__} {self.name!r} was stopped, but is not running: call start() first"
            )
        return next((start for start in starts if start.ident == ident), starts[-1])

    @unseen
    def _end(self, frame: object) -> None:
        with recorder.lock:
            start = self._matching_start(id(frame) if frame else 0)
            if start is None:
                self._unrecorded.pop()
                return
            self._starts.remove(start)
            if not start.moment:
                return
            nested = start.siblings[-1] is start and start.ident == get_ident()
            duration = monotonic_ns() - start.moment
            start.siblings.remove(start)
            if recorder.on and start.moment > recorder.began:
                row = (self._kind, self.name, start.thread, start.moment, duration, self._domain, 0, "")
                recorder.add(row, nested=nested)

    @unseen
    def __call__(self, function: F) -> F:
        """Time each call. A coroutine or a generator is timed from its first step to its last."""
        import inspect  # slow to import, and few programs need it for this alone

        if isinstance(function, staticmethod | classmethod):
            return cast(F, type(function)(self(function.__func__)))
        if not callable(function):
            raise TypeError(f"{type(self).__name__} {self.name!r} can decorate a function, but not {function!r}")
        if inspect.iscoroutinefunction(function):
            timed = _timed_coroutine(self, function)
        elif inspect.isasyncgenfunction(function):
            timed = _timed_async_generator(self, function)
        elif inspect.isgeneratorfunction(function):
            timed = _timed_generator(self, function)
        else:
            timed = _timed_function(self, function)
        # Give each wrapper its own code object, or a profile would merge all wrappers and mix up their callers.
        timed.__code__ = timed.__code__.replace()
        return cast(F, wraps(function)(timed))


def _timed_function(span: Span, function: Callable[..., Any]) -> Callable[..., Any]:
    def timed(*args: Any, **keywords: Any) -> Any:
        with span:
            return function(*args, **keywords)

    return timed


def _timed_coroutine(span: Span, function: Callable[..., Any]) -> Callable[..., Any]:
    async def timed(*args: Any, **keywords: Any) -> Any:
        with span:
            return await function(*args, **keywords)

    return timed


def _timed_generator(span: Span, function: Callable[..., Any]) -> Callable[..., Any]:
    def timed(*args: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        with span:
            return (yield from function(*args, **keywords))

    return timed


def _timed_async_generator(span: Span, function: Callable[..., Any]) -> Callable[..., Any]:
    async def timed(*args: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        with span:
            # Async generators have no `yield from`, so pass each step on by hand.
            generator = function(*args, **keywords)
            step = generator.asend(None)
            while True:
                try:
                    item = await step
                except StopAsyncIteration:
                    return
                try:
                    step = generator.asend((yield item))
                except GeneratorExit:
                    await generator.aclose()
                    raise
                except BaseException as error:
                    step = generator.athrow(error)

    return timed
