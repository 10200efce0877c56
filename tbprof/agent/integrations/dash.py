"""Dash: all callbacks share one URL, so each request gets its callback's name too."""

from __future__ import annotations

from functools import partial
from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces
from tbprof.agent.work import callback_names, callbacks, routes, unit
from tbprof.agent.work.callback_names import Name
from tbprof.recording.writer import LONG_LIVED

INTEGRATION = Integration("Dash", tested="4.5")

callback_names.add_framework("dash")

_titles: dict[object, str] = {}  # by code object


def _title(app: Any, callback: object) -> str | None:
    function = callback_names.programs_function(callback)
    if function is None:
        return None
    code = function.__code__
    if code not in _titles:
        # Dash never looks at a callback's name, so many a program calls them all `update`.
        title = callback_names.title_of(function)
        others = [callback_names.programs_function(entry.get("callback")) for entry in list(app.callback_map.values())]
        if any(other and other.__code__ != code and callback_names.title_of(other) == title for other in others):
            title += f" at {callback_names.place_of(code)}"
        _titles[code] = title
    return _titles[code]


def _is_poll(context: Any) -> bool:
    """Whether the browser only asks if a background job has finished."""
    return "cacheKey" in (context.get("args") or ())


def _add_to_name(request: unit.Unit, title: str) -> None:
    request.rename(routes.HTTP, f"{request.route.route} [{title}]", routes.BY_DETAIL)


@INTEGRATION.on_import("dash.dash")
def _callbacks(module: Any) -> None:
    original = module.Dash._execute_callback

    @replaces(module.Dash, "_execute_callback")
    def execute_callback(self: Any, func: Any, args: Any, outputs_list: Any, g: Any) -> Any:
        title, request = INTEGRATION.ask(_title, self, func), unit.current()
        if title is None:
            return original(self, func, args, outputs_list, g)
        if request is None or request.route.unit_kind != routes.HTTP:
            # It came by WebSocket, and runs after its message has been dealt with.
            name = Name(f"callback {title}", routes.BY_FUNCTION)
            return partial(callbacks.scheduled, name, original(self, func, args, outputs_list, g))
        if INTEGRATION.ask(_is_poll, g):
            title = "polling"
            request.flags |= LONG_LIVED
        _add_to_name(request, title)
        return request.route.visibly(original(self, func, args, outputs_list, g))


@INTEGRATION.on_import("dash.dash")
def _pages(module: Any) -> None:
    original = module._path_to_page

    # Dash's own callback asks this, and then builds the page's layout.
    @replaces(module, "_path_to_page")
    def path_to_page(*args: Any, **keywords: Any) -> Any:
        found, request = original(*args, **keywords), unit.current()
        title = INTEGRATION.ask(lambda: f"page {found[0].get('module', 'not found')}")
        if request is not None and request.route.unit_kind == routes.HTTP and title is not None:
            _add_to_name(request, title)
        return found


@INTEGRATION.on_import("dash.dash")
def _heartbeat(module: Any) -> None:
    original = module.Dash.serve_reload_hash

    @replaces(module.Dash, "serve_reload_hash")
    def serve_reload_hash(self: Any) -> Any:
        request = unit.current()
        if request is not None:
            request.flags |= LONG_LIVED
        return original(self)


def _as_unit(name: Name, function: Any, is_async: bool) -> Any:
    async def run(*args: Any, **keywords: Any) -> Any:
        return await callbacks.awaited(name, function(*args, **keywords))

    return run if is_async else partial(callbacks.scheduled, name, function)


@INTEGRATION.on_import("dash.background_callback.managers.diskcache_manager")
def _background(module: Any) -> None:
    original, is_async = module.DiskcacheManager.make_job_fn, module.inspect.iscoroutinefunction

    # The job runs in a process of its own, which Dash kills as soon as the result is in the cache. So the unit is the
    # function alone. Where that process is not forked, the job is pickled, as the plain one.
    @replaces(module.DiskcacheManager, "make_job_fn")
    def make_job_fn(self: Any, fn: Any, *args: Any, **keywords: Any) -> Any:
        plain, name = original(self, fn, *args, **keywords), INTEGRATION.ask(callback_names.name_of, fn)
        if name is None:
            return plain
        return callbacks.standing_for(plain, original(self, _as_unit(name, fn, is_async(fn)), *args, **keywords))
