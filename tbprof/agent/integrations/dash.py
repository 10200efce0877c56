"""Dash: all callbacks share one URL, so each request gets its callback's name too."""

from __future__ import annotations

from contextvars import ContextVar
from functools import partial
from inspect import iscoroutinefunction
from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces
from tbprof.agent.work import callback_names, callbacks, events, queues, routes, unit
from tbprof.agent.work.callback_names import Name
from tbprof.recording.writer import LONG_LIVED

INTEGRATION = Integration("Dash", tested="2.18 to 4.5")

callback_names.add_framework("dash")

_titles: dict[object, str] = {}  # by code object
# The request's callback, for a task that outlives the request.
_variable: ContextVar[str | None] = ContextVar("tbprof.dash", default=None)
_requested, _set = partial(_variable.get), partial(_variable.set)
# The request that starts a background job, for the process that is forked to run it.
_job_variable: ContextVar[events.Step | None] = ContextVar("tbprof.dash_job", default=None)
_OWN = callback_names.of_framework("dash")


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


def _add_to_name(request: unit.Unit, title: str) -> None:
    request.rename(routes.HTTP, f"{request.route.route} [{title}]", routes.BY_DETAIL)


def _call_it_a_poll(request: unit.Unit) -> None:
    request.flags |= LONG_LIVED
    _add_to_name(request, "polling")


def _name(title: str) -> Name:
    return Name(f"callback {title}", routes.BY_FUNCTION)


def _name_request(request: unit.Unit, title: str, url: str) -> None:
    if "cacheKey=" in url:  # the browser only asks whether a background job has finished
        _call_it_a_poll(request)
    else:
        _add_to_name(request, title)
        _set(title)


def _claim(previous: events.Step | None) -> None:
    running = unit.current()
    if running is not None:
        events.claim(running, previous)


def _hook_dispatch(module: Any) -> None:
    """Up to Dash 3.0, one Flask view finds the callback and runs it."""
    original, asked = module.Dash.dispatch, module.flask.request

    def title_for(app: Any, body: object) -> str | None:
        output = body.get("output") if isinstance(body, dict) else None
        return _title(app, app.callback_map.get(output, {}).get("callback")) if isinstance(output, str) else None

    @replaces(module.Dash, "dispatch")
    def dispatch(self: Any) -> Any:
        # Flask keeps the parsed body for Dash, so the parsing is still done once, and as the request's work.
        title, request = INTEGRATION.ask(title_for, self, asked.get_json(silent=True)), unit.current()
        if title is None or request is None:
            return original(self)
        _name_request(request, title, INTEGRATION.ask(getattr, asked, "full_path") or "")
        return request.route.visibly(original)(self)


@INTEGRATION.on_import("dash.dash")
def _callbacks(module: Any) -> None:
    if not hasattr(module.Dash, "_execute_callback") and hasattr(module.Dash, "dispatch"):
        _hook_dispatch(module)
        return
    original = module.Dash._execute_callback

    @replaces(module.Dash, "_execute_callback")
    def execute_callback(self: Any, func: Any, args: Any, outputs_list: Any, g: Any) -> Any:
        title, request = INTEGRATION.ask(_title, self, func), unit.current()
        if title is None:
            return original(self, func, args, outputs_list, g)
        if request is None or request.route.unit_kind != routes.HTTP:
            # It came by WebSocket.
            return partial(callbacks.scheduled, _name(title), original(self, func, args, outputs_list, g))
        _name_request(request, title, INTEGRATION.ask(getattr, g, "path") or "")
        return request.route.visibly(original(self, func, args, outputs_list, g))


@INTEGRATION.on_import("dash.backends.ws")
def _websocket_callbacks(module: Any) -> None:
    """A message's callback goes to a pool or a task, and the message's unit goes with it."""
    original_submit, original_run = module.run_callback_in_executor, module.run_callback_on_loop

    @replaces(module, "run_callback_in_executor")
    def submit(*args: Any, **keywords: Any) -> Any:
        return callbacks.until_done(_OWN, original_submit, *args, **keywords)

    async def answer(message: events.Step | None, callback: Any) -> Any:
        INTEGRATION.ask(_claim, message)
        return await callback

    # Not a coroutine function, as the message is over by the time that the task starts.
    @replaces(module, "run_callback_on_loop")
    def run(*args: Any, **keywords: Any) -> Any:
        return callbacks.awaited(_OWN, answer(INTEGRATION.ask(events.pass_on), original_run(*args, **keywords)))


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


@INTEGRATION.on_import("dash._stream_hub")
def _generators(module: Any) -> None:
    """A generator's request only starts it. A task then stores its outputs, and the browser polls for those."""
    original_pump, original_poll = module.apump_to_storage, module.poll_downlink

    @replaces(module, "apump_to_storage")
    async def pump(*args: Any, **keywords: Any) -> Any:
        title = _requested()
        return await callbacks.awaited(None if title is None else _name(title), original_pump(*args, **keywords))

    @replaces(module, "poll_downlink")
    def poll(*args: Any, **keywords: Any) -> Any:
        request = unit.current()
        if request is not None:
            _call_it_a_poll(request)
        return original_poll(*args, **keywords)


def _as_unit(name: Name, function: Any) -> Any:
    def job(*args: Any, **keywords: Any) -> Any:
        INTEGRATION.ask(lambda: _claim(_job_variable.get()))
        return function(*args, **keywords)

    async def async_job(*args: Any, **keywords: Any) -> Any:
        return await callbacks.scheduled(name, job, *args, **keywords)

    return async_job if iscoroutinefunction(function) else partial(callbacks.scheduled, name, job)


def _note_job() -> None:
    _job_variable.set(events.pass_on())
    queues.say_once(
        "polling",
        "The latency of a Dash background job ends with its function. The browser gets the result at its next poll, "
        "up to the callback's `interval` later, which is 1 s by default.",
    )


@INTEGRATION.on_import("dash.background_callback.managers.diskcache_manager")
@INTEGRATION.on_import("dash.long_callback.managers.diskcache_manager")  # before Dash 3
def _background(module: Any) -> None:
    original, original_call = module.DiskcacheManager.make_job_fn, module.DiskcacheManager.call_job_fn

    @replaces(module.DiskcacheManager, "call_job_fn")
    def call_job_fn(self: Any, /, *args: Any, **keywords: Any) -> Any:
        INTEGRATION.ask(_note_job)
        return original_call(self, *args, **keywords)

    # The job runs in a process of its own, which Dash kills as soon as the result is in the cache. So the unit is the
    # function alone. Where that process is not forked, the job is pickled, as the plain one.
    @replaces(module.DiskcacheManager, "make_job_fn")
    def make_job_fn(self: Any, fn: Any, *args: Any, **keywords: Any) -> Any:
        plain, name = original(self, fn, *args, **keywords), INTEGRATION.ask(callback_names.name_of, fn)
        if name is None:
            return plain
        return callbacks.standing_for(plain, original(self, _as_unit(name, fn), *args, **keywords))


@INTEGRATION.on_import("dash.background_callback.managers.celery_manager")
@INTEGRATION.on_import("dash.long_callback.managers.celery_manager")
def _celery(module: Any) -> None:
    original = module.CeleryManager.call_job_fn

    @replaces(module.CeleryManager, "call_job_fn")
    def call_job_fn(self: Any, /, *args: Any, **keywords: Any) -> Any:
        INTEGRATION.ask(queues.say_unseen, "Dash's background jobs wait for a Celery worker, and run there")
        return original(self, *args, **keywords)
