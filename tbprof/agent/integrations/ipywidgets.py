"""ipywidgets: each callback and observer, by its function's name."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces
from tbprof.agent.work import callback_names, callbacks

INTEGRATION = Integration("ipywidgets", tested="8.1")

callback_names.add_framework("ipywidgets", update="f", observer="f")
callback_names.add_framework("traitlets")


def _watched(callback: Any) -> Any:
    return callbacks.watched(callback, callback_names.name_of(callback))


@INTEGRATION.on_import("ipywidgets.widgets.widget")
def _clicks(module: Any) -> None:
    original = module.CallbackDispatcher.register_callback

    @replaces(module.CallbackDispatcher, "register_callback")
    def register_callback(self: Any, callback: Any, *args: Any, **keywords: Any) -> Any:
        return original(self, INTEGRATION.ask(_watched, callback) or callback, *args, **keywords)


@INTEGRATION.on_import("ipywidgets.widgets.widget")
def _observers(module: Any) -> None:
    original = module.Widget.observe

    @replaces(module.Widget, "observe")
    def observe(self: Any, handler: Any, *args: Any, **keywords: Any) -> Any:
        return original(self, INTEGRATION.ask(_watched, handler) or handler, *args, **keywords)
