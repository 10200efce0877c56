"""The ways to count a library's statements.

A driver counts every statement that it runs. A layer, such as an ORM, counts one only if nothing else did. Of layers
that call each other, the outermost counts.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import partial
from typing import Any

from tbprof.agent import labels, native, patching, quiet
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.integrations.statements import askers
from tbprof.agent.integrations.statements.shaping import shape
from tbprof.agent.patching import hide_frame, is_async, replace_function
from tbprof.agent.work import jobs, queries, unit
from tbprof.recording.masking.sql.shapes import Shape

Listener = Callable[[Any, Any, Any, int, bool], None]  # of self, the first argument, the result, the time, and failure

_c: Any = native.load_file("tbprof.agent._statements", native.extension.__file__)
# Behind `partial`, no hook hears of them.
clock, task_clock, fetched = map(partial, (_c.clock, _c.task_clock, _c.fetched))
askers.name_of = _c.name_of

_IS_GENERATOR = 0x20  # of a code object's flags

# Inside a layer: a list, which the driver adds to when it has counted the statement.
_counted: ContextVar[list[bool] | None] = ContextVar("tbprof.statement", default=None)
_open_layer, _set_layer, _reset_layer = partial(_counted.get), partial(_counted.set), partial(_counted.reset)
_find_asker = labels.untraced(askers.find)
_take_back = partial(jobs.asker_by_thread.pop)


def count(statement: Shape, cursor: object, time: int, many: bool = False) -> None:
    """Call untraced. What is fetched from `cursor` from now on belongs to this statement."""
    tally = queries.tally((statement.text, askers.find().asker), _c.Tally)
    tally.count(cursor, time, many or statement.batch, statement.limited)
    if (layer := _counted.get()) is not None:
        layer.append(True)


def _raised_by_the_program(error: Exception) -> bool:
    """A signal's handler can run, and raise, in the middle of our code."""
    traceback = error.__traceback__
    while traceback is not None:
        if askers.is_the_programs(traceback.tb_frame.f_code.co_filename):
            return True
        traceback = traceback.tb_next
    return False


def _as_profiler_work(listener: Callable[..., Any], *args: Any) -> None:
    """The tracer must see a call with our label, or it takes the listener's time for the program's.

    That would happen at a collection or a checkpoint in the middle of it, and to threads that wait for the GIL.
    """
    token = labels.enter(labels.PROFILER)
    try:
        _call(listener, *args)
    finally:
        labels.leave(token)


def _call(listener: Callable[..., Any], *args: Any) -> None:
    listener(*args)


class Database(Integration):
    def install(self, labelled: bool) -> None:
        if queries.enabled:
            jobs.find_asker = partial(askers.find, depth=2)  # from the caller of the job's own frame
            super().install(labelled)

    def guarded(self, listener: Callable[..., Any]) -> Callable[..., Any]:
        """`listener`, which will run untraced as the profiler's work, and whose faults will not reach the program."""

        def listen(*args: Any) -> Any:
            try:
                return listener(*args)
            except Exception as error:
                if _raised_by_the_program(error):
                    raise
                return self.stand_down(error)

        return partial(_as_profiler_work, labels.untraced(listen))

    def listener(
        self, dialect: str, *, many: bool = False, text_of: Callable[[Any, Any], Any] | None = None
    ) -> Listener:
        """For a method that runs a statement, and returns either the cursor to fetch from or None."""

        def listen(owner: Any, text: Any, result: Any, time: int, failed: bool) -> None:
            if text_of is not None and not isinstance(text, str | bytes):
                text = text_of(owner, text)
            count(shape(text, dialect, failed), owner if result is None else result, time, many)

        return self.guarded(listen)

    def method_listener(self, dialect: str, *, many: bool = False) -> Callable[..., None]:
        """For `wrap_statement`, and a method whose first parameter is the statement."""

        def listen(owner: Any, args: Any, keywords: Any, time: int, failed: bool) -> None:
            text = args[0] if args else keywords.get("query", keywords.get("command"))
            count(shape(text, dialect, failed), owner, time, many)

        return self.guarded(listen)

    def transaction_listeners(self) -> dict[str, Any]:
        """For a connection's `commit` and `rollback`, whether they are compiled or written in Python."""

        def listen(statement: Shape, connection: Any, _first: Any, _second: Any, time: int, failed: bool) -> None:
            count(statement, None, time)

        return {name: self.guarded(partial(listen, Shape(name.upper()))) for name in ("commit", "rollback")}


def probe(
    owner: Any, listeners: dict[str, Listener | None], *, keyword: str = "query", passes_on: bool = False
) -> None:
    """Hook compiled methods. One without a listener fetches rows. This cannot be undone, so check the library first."""
    for name, listener in listeners.items():
        _c.probe(owner, name, listener, keyword, passes_on)


def probe_iteration(owner: type) -> None:
    _c.probe_iteration(owner)


def check_compiled(owner: Any, names: Iterable[str]) -> None:
    for name in names:
        if not callable(vars(owner).get(name)) or hasattr(vars(owner)[name], "__code__"):
            raise patching.Moved(f"{owner.__name__} has no compiled {name}")


def wrap_statement(
    owner: type, name: str, listener: Callable[..., None], *, layer: bool = False, awaited: bool = False
) -> None:
    """Hook a method written in Python. `listener(self, args, keywords, time, failed)` is called after it.

    `awaited`: the method is a generator whose steps a coroutine takes.
    """
    original = getattr(owner, name)
    now = task_clock if awaited or is_async(original) else clock

    def begin() -> tuple[int, Any]:
        if not layer:
            return now(), None
        return (now(), _set_layer([])) if _open_layer() is None else (-1, None)

    def end(began: tuple[int, Any], self: Any, args: Any, keywords: Any, failed: bool) -> None:
        start, token = began
        if token is not None:
            start = -1 if _open_layer() else start
            _reset_layer(token)
        if start >= 0:
            listener(self, args, keywords, now() - start, failed)

    def run(self: Any, /, *args: Any, **keywords: Any) -> Any:
        began = begin()
        try:
            result = original(self, *args, **keywords)
        except BaseException:
            hide_frame()
            end(began, self, args, keywords, True)
            raise
        end(began, self, args, keywords, False)
        return result

    async def run_async(self: Any, /, *args: Any, **keywords: Any) -> Any:
        began = begin()
        try:
            result = await original(self, *args, **keywords)
        except GeneratorExit:  # the collector closes a dropped coroutine on any thread, and in any context
            raise
        except BaseException:
            hide_frame()
            end(began, self, args, keywords, True)
            raise
        end(began, self, args, keywords, False)
        return result

    def run_in_steps(self: Any, /, *args: Any, **keywords: Any) -> Any:
        began = begin()
        try:
            result = yield from original(self, *args, **keywords)
        except GeneratorExit:
            raise
        except BaseException:
            hide_frame()
            end(began, self, args, keywords, True)
            raise
        end(began, self, args, keywords, False)
        return result

    is_generator = original.__code__.co_flags & _IS_GENERATOR
    replace_function(owner, name, run_async if is_async(original) else run_in_steps if is_generator else run)


def wrap_fetch(owner: type, name: str, add: Callable[[Any, int, Any], None] = fetched) -> None:
    """`add(self, time, result)` is called after it, traced, and passes the time on to `fetched`."""
    original = getattr(owner, name)

    def fetch(self: Any, /, *args: Any, **keywords: Any) -> Any:
        start, result = clock(), None
        try:
            return (result := original(self, *args, **keywords))
        except BaseException:
            hide_frame()
            raise
        finally:
            add(self, clock() - start, result)

    async def fetch_async(self: Any, /, *args: Any, **keywords: Any) -> Any:
        start, result = task_clock(), None
        try:
            return (result := await original(self, *args, **keywords))
        except BaseException:
            hide_frame()
            raise
        finally:
            add(self, task_clock() - start, result)

    replace_function(owner, name, fetch_async if is_async(original) else fetch)


def _on_behalf(owner: unit.Unit | None, asker: Any, layer: Any, function: Any, /, *args: Any, **keywords: Any) -> Any:
    entry = owner.enter() if owner is not None and owner.in_flight else None
    thread, token = quiet.thread_ident(), _set_layer(layer)
    jobs.asker_by_thread[thread] = asker
    try:
        return function(*args, **keywords)
    except BaseException:
        hide_frame()
        raise
    finally:
        _reset_layer(token)
        _take_back(thread, None)
        if entry is not None:
            unit.leave(entry)


def carry(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, whose statements are the caller's on whichever thread it runs."""
    return partial(_on_behalf, unit.current(), _find_asker(), _open_layer(), function)
