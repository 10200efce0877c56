"""Panel: each of the program's functions that param calls for a change, with the drawing of what it returns.

Page loads and timed callbacks go through Bokeh.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from types import AsyncGeneratorType
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from tbprof.agent import quiet
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import Moved, assign, is_async, replaces
from tbprof.agent.work import callback_names, callbacks, replies, unit
from tbprof.agent.work.callback_names import Name

INTEGRATION = Integration("Panel", tested="1.5 to 1.12")

_BEFORE_2_6 = {"cb": "fn func", "wrapped": "eval_fn", "wrapped_sync": "eval_fn", "eval_fn": "function"}
callback_names.add_framework("param", cb_sync="func", cb_coro="func", notify="fn", **_BEFORE_2_6)
callback_names.add_framework("panel", _prepare_response="callback")
callback_names.add_framework("panel_material_ui")
callback_names.add_framework("holoviews", __call__="callable")

_OWN = callback_names.of_framework("bokeh")
_RUNS_LATER = CO_ASYNC_GENERATOR | CO_COROUTINE | CO_GENERATOR
_CALL_WATCHERS = ("_execute_watcher", "_run_watchers")  # the second since param 2.6


def _name_if_direct(callback: object) -> Name | None:
    """A coroutine or a generator is only made now. Its unit begins with its task."""
    function = callback_names.programs_function(callback)
    return None if function is None or function.__code__.co_flags & _RUNS_LATER else callback_names.name_of(function)


def _watched(function: Any) -> Any:
    return function if is_async(function) else callbacks.watched(function, _name_if_direct(function))


@INTEGRATION.on_import("param.parameterized")
def _watchers(module: Any) -> None:
    """param calls a watcher's function in the midst of a loop, and tells watchers and functions apart by identity.

    So both stay as they are, and only the code that is about to make the call reads a stand-in.
    """
    index = module.Watcher._fields.index("fn")
    if not any(hasattr(module.Parameters, name) for name in _CALL_WATCHERS):
        raise Moved(f"param has no {' or '.join(_CALL_WATCHERS)}")

    def read(watcher: Any) -> Any:
        function = watcher[index]
        if quiet.get_frame(1).f_code.co_name not in _CALL_WATCHERS or callbacks.is_settled():
            return function
        stand_in = INTEGRATION.ask(_watched, function)
        return function if stand_in is None else stand_in

    assign(module.Watcher, "fn", property(read))


@INTEGRATION.on_import("param.parameterized")
def _references(module: Any) -> None:
    """A bound function can also be the value of a parameter, as in Markdown(pn.bind(...))."""
    original, original_async = module.eval_function_with_deps, module.Parameters._async_ref

    def name_of(parameters: Any, parameter: str) -> Name | None:
        private = parameters.self._param__private
        return callback_names.name_of(private.refs.get(parameter)) if private.initialized else None

    @replaces(module, "eval_function_with_deps")
    def evaluate(function: Any) -> Any:
        name = None if callbacks.is_settled() else INTEGRATION.ask(_name_if_direct, function)
        return callbacks.call(name, original, function)

    @replaces(module.Parameters, "_async_ref")
    async def async_ref(self_: Any, pname: str, awaitable: Any, *args: Any, **keywords: Any) -> Any:
        update = original_async(self_, pname, awaitable, *args, **keywords)
        name = INTEGRATION.ask(name_of, self_, pname)
        return await callbacks.awaited(name, update, awaitable.__class__ is AsyncGeneratorType)


@INTEGRATION.on_import("param.reactive")
def _expressions(module: Any) -> None:
    original = module.rx._eval_operation

    @replaces(module.rx, "_eval_operation")
    def eval_operation(self: Any, obj: Any, operation: Any, *args: Any, **keywords: Any) -> Any:
        name = None if callbacks.is_settled() else INTEGRATION.ask(lambda: _name_if_direct(operation["fn"]))
        return callbacks.call(name, original, self, obj, operation, *args, **keywords)


@INTEGRATION.on_import("panel.param")
def _views(module: Any) -> None:
    """A displayed function or method. How its pane watches for changes differs between releases, but ends here."""
    original, original_async = module.ParamRef._replace_pane, module.ParamRef._eval_async

    @replaces(module.ParamRef, "_replace_pane")
    def replace_pane(self: Any, /, *args: Any, **keywords: Any) -> Any:
        name = None if callbacks.is_settled() else INTEGRATION.ask(lambda: _name_if_direct(self.object))
        return callbacks.call(name, original, self, *args, **keywords)

    @replaces(module.ParamRef, "_eval_async")
    async def eval_async(self: Any, awaitable: Any, *args: Any, **keywords: Any) -> Any:
        update = original_async(self, awaitable, *args, **keywords)
        name = INTEGRATION.ask(lambda: callback_names.name_of(self.object))
        return await callbacks.awaited(name, update, awaitable.__class__ is AsyncGeneratorType)


@INTEGRATION.on_import("panel.io.callbacks")
def _periodic_callbacks(module: Any) -> None:
    timer_class = module.PeriodicCallback
    original_tick, original_call = timer_class._periodic_callback, timer_class._exec_callback

    def name_if_on_loop(timer: Any) -> Name | None:
        in_pool = module.state._thread_pool and _name_if_direct(timer.callback)
        return callback_names.name_of(timer.callback) if timer.running and not in_pool else None

    @replaces(timer_class, "_periodic_callback")
    async def tick(self: Any, /, *args: Any, **keywords: Any) -> Any:
        return await callbacks.awaited(INTEGRATION.ask(name_if_on_loop, self), original_tick(self, *args, **keywords))

    # With `nthreads`, a tick only hands this to a pool.
    @replaces(timer_class, "_exec_callback")
    def exec_callback(self: Any, /, *args: Any, **keywords: Any) -> Any:
        name = INTEGRATION.ask(lambda: _name_if_direct(self.callback) if self.running else None)
        return callbacks.call(name, original_call, self, *args, **keywords)


@INTEGRATION.on_import("panel.io.state")
def _load_callbacks(module: Any) -> None:
    original = module._state.onload

    def watched(callback: Any) -> Any:
        return callbacks.watched(callback, _name_if_direct(callback))

    @replaces(module._state, "onload")
    def onload(self: Any, callback: Any, *args: Any, **keywords: Any) -> Any:
        return original(self, INTEGRATION.ask(watched, callback) or callback, *args, **keywords)


@INTEGRATION.on_import("concurrent.futures.thread")
def _pooled_events(module: Any) -> None:
    """With `nthreads`, an event goes to Panel's pool, and its user waits until the job there is done."""
    original = module.ThreadPoolExecutor.submit

    def is_panels(pool: object) -> bool:
        return "panel.io.state" in sys.modules and pool is sys.modules["panel.io.state"].state._thread_pool

    @replaces(module.ThreadPoolExecutor, "submit")
    def submit(self: Any, /, *args: Any, **keywords: Any) -> Any:
        if unit.current() is None or not INTEGRATION.ask(is_panels, self):
            return original(self, *args, **keywords)
        return callbacks.until_done(_OWN, original, self, *args, **keywords)


class _Changes(list[replies.Reply]):
    """Those that an update will show. Only the updates keep them, so they are dropped together."""


_by_pane: WeakValueDictionary[tuple[int, str], _Changes] = WeakValueDictionary()  # by its id and its view's


def _changes_shown_by(update: Any) -> _Changes:
    """A pane is drawn as it then is, so the first of its updates also shows the changes that the later ones are for."""
    method = getattr(update, "func", None)
    if getattr(method, "__name__", "") != "_update_object":
        return _Changes()
    return _by_pane.setdefault((id(update.func.__self__), update.args[0]), _Changes())


def _update(reply: replies.Reply, changes: _Changes, update: Callable[[], Any]) -> Any:
    sender, shown = reply.sender, changes[:]
    del changes[: len(shown)]  # another thread may have added one since
    for change in shown:
        INTEGRATION.ask(change.note_turn)
    try:
        return sender.run(update) if sender is not None and sender.in_flight else update()
    except BaseException as error:
        callbacks.hide_own_frames(error)
        raise
    finally:
        for change in shown:
            change.sent()


def _as_reply(update: Any, schedule: object) -> Any:
    is_panels = schedule is True and callback_names.programs_function(update) is None
    if not is_panels or is_async(getattr(update, "func", update)) or not (reply := replies.expect()):
        return None
    changes = _changes_shown_by(update)
    changes.append(reply)
    return callbacks.standing_for(update, _update, reply, changes, update)


@INTEGRATION.on_import("panel.io.state")
def _late_updates(module: Any) -> None:
    """A change that is made on a thread, or while the page loads, waits for another turn of its session."""
    original = module._state.execute

    @replaces(module._state, "execute")
    def execute(self: Any, callback: Any, schedule: Any = "auto") -> Any:
        return original(self, INTEGRATION.ask(_as_reply, callback, schedule) or callback, schedule)

    document_class = sys.modules["bokeh.document"].Document
    original_add = document_class.add_next_tick_callback

    # Older releases give the document a partial of their own method.
    @replaces(document_class, "add_next_tick_callback")
    def add_next_tick_callback(self: Any, callback: Any) -> Any:
        reply = INTEGRATION.ask(lambda: _as_reply(callback, callback_names.is_partial(callback)))
        return original_add(self, reply or callback)


_unsent: WeakKeyDictionary[object, list[replies.Reply]] = WeakKeyDictionary()  # by document


def _note_unsent(document: object) -> None:
    if reply := replies.expect():
        _unsent.setdefault(document, []).append(reply)


def _note_sent(document: object) -> None:
    for reply in _unsent.pop(document, ()):
        reply.note_turn()
        reply.sent()


@INTEGRATION.on_import("panel.io.document")
def _late_writes(module: Any) -> None:
    """If the socket is in use, Panel leaves a callback's changes to a task, which later callbacks can hold up."""
    original_schedule, original_write = module.schedule_write_events, module.dispatch_tornado
    original_task, waiting_documents = module._dispatch_msgs, module._WRITE_BLOCK

    @replaces(module, "schedule_write_events")
    def schedule_write_events(doc: Any, *args: Any, **keywords: Any) -> Any:
        INTEGRATION.ask(_note_unsent, doc)
        return original_schedule(doc, *args, **keywords)

    @replaces(module, "dispatch_tornado")
    def write(conn: Any, *args: Any, **keywords: Any) -> Any:
        futures = original_write(conn, *args, **keywords)
        INTEGRATION.ask(lambda: _note_sent(conn.session.document) if conn.session else None)
        return futures

    # For other servers than Tornado, and for changes that could not be sent.
    @replaces(module, "_dispatch_msgs")
    async def send_all(doc: Any) -> Any:
        try:
            return await original_task(doc)
        finally:
            INTEGRATION.ask(lambda: None if doc in waiting_documents else _note_sent(doc))


@INTEGRATION.on_import("holoviews.core.spaces")
def _dynamic_maps(module: Any) -> None:
    original = module.Callable.__call__

    @replaces(module.Callable, "__call__")
    def call(self: Any, /, *args: Any, **keywords: Any) -> Any:
        name = None if callbacks.is_settled() else INTEGRATION.ask(callback_names.name_of, self)
        return callbacks.call(name, original, self, *args, **keywords)
