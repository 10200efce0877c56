"""The `with` statement and the decorator.

Around the block, this code calls builtins only as the profiler's own work, or they would show in a profile as rows.
"""

from __future__ import annotations

import functools
import inspect
import os
import sys
from collections.abc import Callable
from types import FrameType, TracebackType
from typing import Any, Literal, TypeVar, cast, overload

from tbprof.agent.boot import late
from tbprof.block.run import Run, as_profilers_work
from tbprof.modes.mode import MAX_STACKS, Mode, sample_mode, tracer_mode

F = TypeVar("F", bound=Callable[..., Any])
ModeName = Literal["both", "sample"]

_caller = functools.partial(sys._getframe, 1)  # no profile hook hears of a builtin behind partial
_remove = functools.partial(list.remove)


def mode_named(name: str) -> Mode:
    if name == "both":
        return tracer_mode(builtins=True, max_stacks=MAX_STACKS, raw=False)
    if name == "sample":
        return sample_mode()
    raise ValueError(f"mode must be 'both' or 'sample', not {name!r}")


@functools.cache
@as_profilers_work
def _settings(mode: str) -> dict[str, Any]:
    return {**mode_named(mode).agent_settings, "recording": "", "children": False, "labels": True}


class Profiler(Run):
    """Profiles each `with` block, and each call of a function that it decorates. As a Run, it is the latest to end."""

    def __init__(self, mode: ModeName | None = "both", *, kind: str = "block", name: str = "") -> None:
        """With no mode, a block is only a unit of the tbprof run that it is in."""
        super().__init__(None)
        self._kind, self._name = kind, name
        self._settings = None if mode is None else _settings(mode)
        self._open: list[Any] = []

    def _begin(self, frame: FrameType | None, name: str) -> Any:
        agent = sys.__dict__["_tbprof"] if "_tbprof" in sys.__dict__ else late.agent()
        token = agent.enter_profiler_work()
        try:
            if frame is not None and not name:
                name = f"block {os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"
            visit = agent.Visit(self._kind, name, self._settings)
            self._open.append(visit)
        finally:
            agent.leave_profiler_work(token)
        visit.begin(frame and frame.f_code)
        return visit

    def _end(self, visit: Any, error: BaseException | None) -> None:
        _remove(self._open, visit)
        visit.end(error)
        self._visit, self._analysis = visit, None

    def __enter__(self) -> Run:
        return Run(self._begin(_caller(), self._name))

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        ending = self._open[-1]
        for visit in self._open[:]:  # several threads or tasks may be inside at once
            if visit.is_running_here:
                ending = visit
        self._end(ending, error)

    async def __aenter__(self) -> Run:
        return Run(self._begin(_caller(), self._name))

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, traceback)

    @as_profilers_work
    def __call__(self, function: F) -> F:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("tbprof.profile() cannot decorate a generator: put `with` around the loop that reads it")
        name = self._name or f"block {getattr(function, '__qualname__', type(function).__name__)}"

        def call(*args: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True  # pytest leaves this frame out of a failure's report
            visit = self._begin(None, name)
            try:
                result = function(*args, **keywords)
            except BaseException as error:
                self._end(visit, error)
                raise
            self._end(visit, None)
            return result

        async def call_async(*args: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            visit = self._begin(None, name)
            try:
                result = await function(*args, **keywords)
            except BaseException as error:
                self._end(visit, error)
                raise
            self._end(visit, None)
            return result

        wrapper = functools.wraps(function)(call_async if inspect.iscoroutinefunction(function) else call)
        wrapper.profile = self  # type: ignore[attr-defined]
        return cast(F, wrapper)


@overload
def profile(*, mode: ModeName = "both") -> Profiler: ...
@overload
def profile(function: F, /) -> F: ...
@as_profilers_work
def profile(function: F | None = None, /, *, mode: ModeName = "both") -> Profiler | F:
    """Profile a `with` block, or each call of a decorated function, together with the work that it hands off.

    `both` counts and times every call. `sample` costs almost nothing, and counts statements but no calls.
    Inside a tbprof run, or another block, the mode is that one's.
    """
    if function is not None and not callable(function):
        raise TypeError(f"give the mode by name: tbprof.profile(mode={function!r})")
    return Profiler(mode) if function is None else Profiler(mode)(function)
