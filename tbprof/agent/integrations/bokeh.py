"""Bokeh's server: each callback, and the building of a session's document."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

from tbprof.agent import labels
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces
from tbprof.agent.work import callback_names, callbacks, routes, unit
from tbprof.recording.writer import RAISED

INTEGRATION = Integration("Bokeh", tested="3.6 to 3.10")

callback_names.add_framework("bokeh")

_OWN = callback_names.of_framework("bokeh")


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


@INTEGRATION.on_import("bokeh.server.session")
def _timed_callbacks(module: Any) -> None:
    original = module.ServerSession._wrap_document_callback

    def timed(callback: Any) -> Any:
        stand_in = partial(callbacks.scheduled, callback_names.name_of(callback) or _OWN, callback)
        vars(stand_in)["nolock"] = getattr(callback, "nolock", False)
        return stand_in

    @replaces(module.ServerSession, "_wrap_document_callback")
    def wrap_document_callback(self: Any, callback: Any) -> Any:
        return original(self, INTEGRATION.ask(timed, callback) or callback)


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
