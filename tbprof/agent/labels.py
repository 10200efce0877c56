"""Says what the running code is for. Engines read the current tag, an integer, as each function is entered."""

from __future__ import annotations

from collections.abc import Callable, Container
from contextvars import ContextVar
from functools import partial
from itertools import count
from types import CodeType, FrameType, FunctionType
from typing import Any, TypeVar

from tbprof.agent import journal, native, quiet
from tbprof.recording.writer import BASE_TAG, PROFILER_TAG, STARTUP_TAG

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

BASE = BASE_TAG  # whatever the thread is for: its role says the rest
STARTUP = STARTUP_TAG  # takes the place of BASE until the server is ready
PROFILER = PROFILER_TAG  # tbprof's own work, which no report shows

variable: ContextVar[Any] = ContextVar("tbprof.tag", default=BASE)
enter = partial(native.extension.enter_label, variable)  # a tag, or an account
leave = partial(native.extension.leave_label, variable)
explicit_tag = partial(variable.get, None)

activities: list[Activity] = []
_import_tags: list[object] = []
ready = False
name_frames = False  # for memray, which sees frames and no context variables
_on_default_change: Callable[[int], None] = lambda tag: None  # noqa: E731
_catch_up: Callable[[], None] = lambda: None  # noqa: E731
_tags = count(PROFILER + 1)


def untraced(function: F) -> F:
    """For the bookkeeping of each unit, which costs twice as much while the hooks hear of its every call.

    Call it from a frame of the agent's, which its time goes to. It must not call the program.
    """
    return partial(native.extension.call_untraced, function)  # type: ignore[return-value]


def untraced_method(function: F) -> F:
    return native.extension.as_method(untraced(function))  # type: ignore[no-any-return]


def tell_engine(on_default_change: Callable[[int], None], catch_up: Callable[[], None]) -> None:
    global _on_default_change, _catch_up
    _on_default_change, _catch_up = on_default_change, catch_up


def before_other_work() -> None:
    """Call under PROFILER, when start-up may be about to let other threads work."""
    if not ready:
        _catch_up()


def _call(function: Callable[..., T], /, *args: Any, **keywords: Any) -> T:
    return function(*args, **keywords)


def call_named(name: str) -> Callable[..., Any]:
    """A function that calls its first argument with the rest, from a frame of this name."""
    names: dict[str, Any] = {key: name for key in ("co_name", "co_qualname") if hasattr(CodeType, key)}
    return FunctionType(_call.__code__.replace(**names), _call.__globals__)


_call_for: Callable[[int], Callable[..., Any]] = lambda tag: _call  # noqa: E731


def show_in_frames(call_for: Callable[[int], Callable[..., Any]]) -> None:
    """For an engine that sees frames and no context variables. `call_for(tag)` gives the frame that shows a tag."""
    global name_frames, _call_for
    name_frames, _call_for = True, call_for


def _frames(frame: FrameType | None) -> list[FrameType]:
    frames: list[FrameType] = []
    while frame is not None:
        frames += (frame,)
        frame = frame.f_back
    return frames[::-1]


def running_code(frame: FrameType | None) -> tuple[int, ...]:
    """The code of `frame` and of its callers, outermost first. By identity, so as to keep none of it alive."""
    return tuple(id(each.f_code) for each in _frames(frame))


class Activity:
    """A tag and its meaning. Make one under PROFILER."""

    def __init__(self, kind: str, route: str = "") -> None:
        self.tag = next(_tags)
        self.kind = kind
        self.route = route
        self.served_routes: set[str] = set()
        activities.append(self)
        if kind == "imports":
            _import_tags.append(self.tag)
        self.describe()

    def describe(self) -> None:
        journal.add("activity", tag=self.tag, kind=self.kind, route=self.route)

    def note_served(self, route: str) -> None:
        """Work done under an early name belongs to the final one, if the early name only ever leads there."""
        token = enter(PROFILER)
        self.served_routes.add(route)
        journal.add("served", tag=self.tag, route=route, time=quiet.now())
        leave(token)

    def visibly(self, function: Callable[..., T]) -> Callable[..., T]:
        """`function`, behind a frame that bears this activity's tag if the engine sees only frames."""
        return partial(_call_for(self.tag), function) if name_frames else function


def describe_all() -> None:
    """A forked child has a file of its own, which must explain the tags that it inherits."""
    for activity in activities:
        activity.served_routes.clear()
        activity.describe()
    if ready:
        journal.add("mark", name="ready", time=quiet.now(), inherited=True)


def forget(unused: Container[Activity]) -> None:
    activities[:] = [activity for activity in activities if activity not in unused]


def is_import(label: object) -> bool:
    return label in _import_tags


def default_tag() -> int:
    return BASE if ready else STARTUP


def end_startup() -> None:
    """Call under PROFILER."""
    global ready
    before_other_work()
    if ready:  # perhaps by another thread, meanwhile
        return
    ready = True
    _on_default_change(BASE)
    journal.mark("ready")


def resume_startup() -> None:
    """A worker forked from a listening master still has its application to load. Call under PROFILER."""
    global ready
    ready = False
    _on_default_change(STARTUP)
    journal.mark("starting")
