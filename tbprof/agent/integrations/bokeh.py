"""Bokeh's server: each callback, and the building of a session's document."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from tbprof.agent import labels, quiet
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import hide_frame, replaces
from tbprof.agent.work import callback_names, callbacks, events, one_at_a_time, queues, routes, unit
from tbprof.agent.work.one_at_a_time import OneAtATime
from tbprof.agent.work.unit import Unit
from tbprof.recording.writer import RAISED

INTEGRATION = Integration("Bokeh", tested="3.6 to 3.10")

callback_names.add_framework("bokeh")

_OWN = callback_names.of_framework("bokeh")
_SESSION = one_at_a_time.queue_for("its session")
_sessions: WeakKeyDictionary[object, OneAtATime] = WeakKeyDictionary()  # by document
_waits_for_loop: WeakKeyDictionary[object, int] = WeakKeyDictionary()  # of a message's frames so far, by receiver


def _watch(listeners: list[Any]) -> None:
    """Bokeh has checked the callbacks by now, so its complaints are about the program's own functions."""
    listeners[:] = [callbacks.watched(listener, callback_names.name_of(listener)) for listener in listeners]


def _watch_all(owner: object, table: str) -> None:
    for listeners in list(getattr(owner, table).values()):
        _watch(listeners)


def _watch_after(owner: type, method: str, table: str) -> None:
    original = getattr(owner, method)

    @replaces(owner, method)
    def register(self: Any, /, *args: Any, **keywords: Any) -> Any:
        result = original(self, *args, **keywords)
        INTEGRATION.ask(_watch_all, self, table)
        return result


@INTEGRATION.on_import("bokeh.util.callback_manager")
def _model_callbacks(module: Any) -> None:
    _watch_after(module.EventCallbackManager, "on_event", "_event_callbacks")
    _watch_after(module.PropertyCallbackManager, "on_change", "_callbacks")


@INTEGRATION.on_import("bokeh.document.callbacks")
def _document_callbacks(module: Any) -> None:
    _watch_after(module.DocumentCallbackManager, "on_event", "_event_callbacks")


def _note_frame(receiver: object, is_last: bool) -> None:
    """A message comes in three frames or more. The unit of the last does the work, so it gets the waits of all."""
    frame = unit.current()
    if frame is None:
        return
    arrival, frame.entry = frame.hand_arrival_on(), None
    for_loop = _waits_for_loop.pop(receiver, 0) + arrival.waits.get(queues.LOOP, 0)
    if is_last:
        frame.arrived(arrival.moment + for_loop, _SESSION)
        frame.arrived(arrival.moment, queues.LOOP)
        frame.admitted = quiet.now()
    else:
        _waits_for_loop[receiver] = for_loop


def _session_of(document: object) -> OneAtATime:
    return _sessions.setdefault(document, OneAtATime(_SESSION))


def _note_lock_taken(session: OneAtATime) -> None:
    """The running unit has the document now. It has been waiting for that since its `admitted`."""
    running, now = unit.current(), quiet.now()
    if running is not None:
        # Since Bokeh 3.10 this is an asyncio lock, whose wait has just been counted as any lock's.
        counted = sum(running.waits.pop(queue) for queue in list(running.waits) if queue.kind == queues.LOCK)
        running.waited(_SESSION, running.admitted, now, now - running.admitted - (running.queued - counted))
        running.admitted = now
        session.admit(running)


@INTEGRATION.on_import("bokeh.protocol.receiver")
def _frames(module: Any) -> None:
    original = module.Receiver.consume

    @replaces(module.Receiver, "consume")
    async def consume(self: Any, /, *args: Any, **keywords: Any) -> Any:
        message, running = await original(self, *args, **keywords), unit.current()
        if running is not None and running.route.unit_kind == routes.MESSAGE:  # Bokeh's client has a receiver too
            INTEGRATION.ask(_note_frame, self, message is not None)
        return message


@INTEGRATION.on_import("bokeh.protocol.messages.patch_doc")
def _changes(module: Any) -> None:
    original = module.patch_doc.apply_to_document

    @replaces(module.patch_doc, "apply_to_document")
    def apply_to_document(self: Any, doc: Any, *args: Any, **keywords: Any) -> Any:
        running = unit.current()
        if running is not None and running.route.unit_kind == routes.MESSAGE:
            INTEGRATION.ask(lambda: _note_lock_taken(_session_of(doc)))
        try:
            return original(self, doc, *args, **keywords)
        except BaseException:
            hide_frame()
            raise


class _Written:
    """A callback's unit as it was when the latest frame of its changes went out."""

    moment = 0
    waits: dict[queues.Queue, int]


def _at_end(running: Unit, written: _Written) -> None:
    """Only the key of a unit's state."""


def _answering() -> Unit | None:
    running = unit.current()
    return running if running is not None and running.route.unit_kind == routes.CALLBACK else None


def _note_written(frame: Any) -> None:
    if running := _answering():
        written = running.state(_at_end, _Written)
        written.moment, written.waits = quiet.now(), dict(running.waits)
        running.size += len(frame)


def _end_at_last_change(message: Any) -> None:
    """Bokeh then acknowledges the event. That can take many turns of a busy loop, and no user waits for it."""
    if message.msgtype == "OK" and (running := _answering()) and running.holds == 1:
        written = running.state(_at_end, _Written)
        if written.moment:
            running.waits = written.waits
        running.finish(0, written.moment)


@INTEGRATION.on_import("bokeh.server.views.ws")
def _answers(module: Any) -> None:
    original_send, original_write = module.WSHandler.send_message, module.WSHandler.write_message

    @replaces(module.WSHandler, "send_message")
    def send_message(self: Any, message: Any) -> Any:
        INTEGRATION.ask(_end_at_last_change, message)
        return original_send(self, message)

    @replaces(module.WSHandler, "write_message")
    def write_message(self: Any, message: Any, *args: Any, **keywords: Any) -> Any:
        INTEGRATION.ask(_note_written, message)
        return original_write(self, message, *args, **keywords)


class _Timed:
    """A callback for the next tick, a timeout or a period. Panel answers most events from one of the first two."""

    def __init__(self, timer: Any, session: OneAtATime) -> None:
        self.session = session
        self.name = callback_names.name_of(timer.callback) or _OWN
        self.due = 0 if hasattr(timer, "period") else quiet.now() + int(getattr(timer, "timeout", 0) * 1_000_000)
        scheduler = unit.current() if self.due else None
        self.scheduler = None if scheduler is None else events.step_of(scheduler)
        if scheduler is not None and callbacks.is_placeholder(scheduler):
            events.pass_on()

    def note_start(self, running: Unit) -> None:
        if self.due:
            # It is not kept waiting by the callback that scheduled it, whose time is in a row already.
            running.arrived(max(self.due, self.scheduler.ended if self.scheduler else 0), queues.LOOP)
            events.step_of(running).previous = self.scheduler

    def settle_waits(self, running: Unit, is_locked: bool) -> None:
        if is_locked:
            _note_lock_taken(self.session)
        (events.set_aside if self.name is _OWN else events.claim)(running)


def _on_its_turn(timed: _Timed, take_lock: Callable[[], Any]) -> Any:
    INTEGRATION.ask(timed.note_start, unit.current())
    return take_lock()


def _with_document(timed: _Timed, callback: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    running = unit.current()
    if running is None:
        return callback(*args, **keywords)
    INTEGRATION.ask(timed.settle_waits, running, not getattr(callback, "nolock", False))
    return running.run(callback, *args, **keywords)


@INTEGRATION.on_import("bokeh.server.session")
def _timed_callbacks(module: Any) -> None:
    original, copy = module.ServerSession._wrap_session_callback, module.copy

    def stand_in_for(session: Any, timer: Any) -> tuple[_Timed, Any]:
        timed, stand_in = _Timed(timer, _session_of(session.document)), copy(timer)
        stand_in._callback = partial(_with_document, timed, timer.callback)
        vars(stand_in._callback)["nolock"] = getattr(timer.callback, "nolock", False)
        return timed, stand_in

    # The unit is around Bokeh's wrapper, which waits for the document's lock and sends the changes afterwards.
    @replaces(module.ServerSession, "_wrap_session_callback")
    def wrap_session_callback(self: Any, callback: Any) -> Any:
        timed, stand_in = INTEGRATION.ask(stand_in_for, self, callback) or (None, callback)
        wrapped = original(self, stand_in)
        if timed is not None:
            wrapped._callback = partial(callbacks.scheduled, timed.name, _on_its_turn, timed, wrapped.callback)
        return wrapped


def _script_of(application: Any) -> str:
    for handler in application.handlers:
        runner = getattr(getattr(handler, "_main_handler", handler), "_runner", None)
        if runner is not None:
            return f"rerun {os.path.basename(runner.path)}"
        if function := callback_names.programs_function(getattr(handler, "_func", None)):
            return f"rerun {os.path.basename(function.__code__.co_filename)} [{callback_names.title_of(function)}]"
    return "rerun (bokeh)"


def _has_failed(application: Any) -> bool:
    return any(handler.failed for handler in application.handlers)


@INTEGRATION.on_import("bokeh.application.application")
def _documents(module: Any) -> None:
    original = module.Application.initialize_document

    def build(application: Any, document: Any) -> None:
        original(application, document)
        page = unit.current()
        if page is not None and INTEGRATION.ask(_has_failed, application):
            page.flags |= RAISED  # Bokeh logs the script's error, and answers 200 with an empty page

    # The request for a page keeps its name. A session can also begin without one, on a socket or in Django.
    @replaces(module.Application, "initialize_document")
    def initialize_document(self: Any, doc: Any) -> Any:
        if unit.current() is None and labels.ready and (name := INTEGRATION.ask(_script_of, self)):
            return unit.call(routes.RERUN, name, routes.BY_SCRIPT, build, self, doc)
        return build(self, doc)
