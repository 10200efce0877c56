"""Streamlit: each rerun by its page, each rerun of a fragment, and each widget's callback.

Callbacks run before the script does. The rerun's unit begins after them, so no second is in both. Whichever runs
first begins when the browser's message arrived.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from tbprof.agent import quiet
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import hide_frame, replaces
from tbprof.agent.work import answers, callback_names, callbacks, events, handoff, one_at_a_time, routes, unit
from tbprof.agent.work.unit import Unit
from tbprof.recording.writer import INTERRUPTED

INTEGRATION = Integration("Streamlit", tested="1.41 to 1.69")

_RUNNER = "streamlit.runtime.scriptrunner.script_runner"
_BY_PAGE = routes.BY_SCRIPT + 1
_SESSION = one_at_a_time.queue_for("its session")

callback_names.add_framework("streamlit", wrapped_fragment="non_optional_func", dialog_content="non_optional_func")
handoff.keep_from_threads_of(_RUNNER)

# Which page an address led to last time. The script runs for a while before it says, and that work is the page's too.
_pages: dict[tuple[str, str], str] = {}


class _Runner:
    """What is known of a script's thread, which runs its session's reruns in turn."""

    def __init__(self) -> None:
        self.asked: tuple[int, events.Step | None] | None = None  # for the next rerun: when, and by which message
        self.turns = one_at_a_time.OneAtATime(_SESSION)
        self.free_since = 0  # later than the end of its last unit, as Streamlit then tidies up


_runners: WeakKeyDictionary[object, _Runner] = WeakKeyDictionary()  # by the object that takes a runner's requests


class _Closing:
    """The last unit of a rerun whose code has returned, until the browser has been told.

    Streamlit first collects all garbage, which can take longer than the script did. So may other sessions' collections.
    """

    def __init__(self, last: Unit) -> None:
        self.last = last
        self.tidied = 0  # when its thread had done with it


_closing: dict[str, _Closing] = {}  # by session
_connected: set[str] = set()  # the sessions that have a browser to tell
_take_closing = partial(_closing.pop)


def _note_request(requests: object) -> None:
    """Streamlit makes one rerun of all that are pending, with the values of the newest. That is the one it answers."""
    message = unit.current()
    if message is not None and message.route.unit_kind == routes.MESSAGE:
        # A runner that is ending refuses the request, and the same message then starts another.
        _runners.setdefault(requests, _Runner()).asked = quiet.now(), events.pass_on()


class _Rerun:
    def __init__(self, context: Any) -> None:
        pages = context.pages_manager
        self.folder = os.path.dirname(os.path.abspath(context.main_script_path))
        self.address = pages.intended_page_script_hash, pages.intended_page_name
        # Older releases run a file of the `pages` folder in place of the main script, with no page object.
        script = pages.get_pages().get(context.page_script_hash, {}).get("script_path") or context.main_script_path
        name = _pages.get(self.address) or f"rerun {self._shorten(script)}"
        self.route = routes.named(routes.RERUN, name, routes.BY_SCRIPT)
        self.whole = not context.fragment_ids_this_run
        self.script: tuple[Unit, unit.Entry] | None = None
        self.session: str = context.session_id
        self.runner = _runners.setdefault(context.script_requests, _Runner())
        self.asked, self.runner.asked = self.runner.asked, None

    def admit(self, part: Unit) -> None:
        """Call with each unit of this rerun, as it begins."""
        self.runner.turns.admit(part)
        if self.asked is not None:
            (moment, message), self.asked = self.asked, None
            part.arrived(max(moment, self.runner.free_since), None)
            part.arrived(moment, _SESSION)
            events.claim(part, message)

    def name_of(self, part: object) -> str:
        """`part` is a page's file, or a page's or a fragment's function."""
        if isinstance(part, os.PathLike):
            return f"rerun {self._shorten(os.fspath(part))}"
        function = callback_names.programs_function(part)
        if function is None:
            return self.route.route
        return f"rerun {self._shorten(function.__code__.co_filename)} [{callback_names.title_of(function)}]"

    def _shorten(self, path: str) -> str:
        relative = os.path.relpath(os.path.realpath(path), os.path.realpath(self.folder))
        return os.path.basename(path) if relative.startswith(os.pardir) else relative

    def learn_page(self, page: Any) -> str:
        if len(_pages) >= routes.MAX_ROUTES:
            _pages.clear()
        name = _pages[self.address] = self.name_of(page._page)
        return name


_variable: ContextVar[_Rerun | None] = ContextVar("tbprof.rerun", default=None)
_running, _set, _reset = partial(_variable.get), partial(_variable.set), partial(_variable.reset)


def _was_asked_for(error: BaseException) -> bool:
    entry = error.__traceback__
    while entry is not None and entry.tb_frame.f_globals.get("__name__") != "streamlit.commands.execution_control":
        entry = entry.tb_next
    return entry is not None


def _outcome(error: BaseException) -> int:
    """st.stop, st.rerun and st.switch_page raise what a newer rerun does, but they are the script's own ending."""
    flags = unit.outcome(error)
    return 0 if flags == INTERRUPTED and INTEGRATION.ask(_was_asked_for, error) else flags


def _close(session: str, *, told: bool = False) -> None:
    closing = _take_closing(session, None)
    if closing is not None:
        closing.last.finish(0, 0 if told else closing.tidied)


def _finish(rerun: _Rerun, part: Unit, flags: int) -> None:
    _close(rerun.session)
    if flags == INTERRUPTED or part.route.unit_kind != routes.RERUN:
        part.finish(flags)
    else:
        part.flags |= flags
        _closing[rerun.session] = _Closing(part)


def _run_script(rerun: _Rerun, script: Callable[[], Any]) -> Any:
    token, flags = _set(rerun), 0
    try:
        return (rerun.route.visibly(script) if rerun.whole else script)()
    except BaseException as error:
        flags = _outcome(error)
        callbacks.hide_own_frames(error)
        raise
    finally:
        _reset(token)
        if rerun.script is not None:
            unit.leave(rerun.script[1])
            _finish(rerun, rerun.script[0], flags)


def _run_part(kind: str, name: str, function: Callable[..., Any], /, *args: Any) -> Any:
    part, rerun, flags = unit.begin(kind, name, routes.BY_FUNCTION), _running(), 0
    if rerun is not None:
        _close(rerun.session)  # an earlier fragment of the same rerun
        INTEGRATION.ask(rerun.admit, part)
    try:
        return part.run(function, *args)
    except BaseException as error:
        flags = _outcome(error)
        raise
    finally:
        part.finish(flags) if rerun is None else _finish(rerun, part, flags)


@INTEGRATION.on_import(_RUNNER)
def _reruns(module: Any) -> None:
    original, original_start = module.exec_func_with_error_handling, module.ScriptRunContext.on_script_start

    @replaces(module, "exec_func_with_error_handling")
    def execute(func: Any, ctx: Any) -> Any:
        rerun = INTEGRATION.ask(_Rerun, ctx)
        return original(func if rerun is None else partial(_run_script, rerun, func), ctx)

    @replaces(module.ScriptRunContext, "on_script_start")
    def on_script_start(self: Any) -> Any:
        rerun = _running()
        if rerun is not None and rerun.whole and rerun.script is None:
            script = Unit(rerun.route, routes.BY_SCRIPT)
            INTEGRATION.ask(rerun.admit, script)
            rerun.script = script, script.enter()
        return original_start(self)


@INTEGRATION.on_import(_RUNNER)
def _requests(module: Any) -> None:
    original = module.ScriptRequests.request_rerun

    @replaces(module.ScriptRequests, "request_rerun")
    def request_rerun(self: Any, /, *args: Any, **keywords: Any) -> Any:
        INTEGRATION.ask(_note_request, self)
        return original(self, *args, **keywords)


@INTEGRATION.on_import(_RUNNER)
def _endings(module: Any) -> None:
    original = module.ScriptRunner._on_script_finished

    def note_free(context: Any, closing: _Closing | None) -> None:
        _runners.setdefault(context.script_requests, _Runner()).free_since = now = quiet.now()
        if closing is not None:
            closing.tidied = now
            if context.session_id not in _connected:
                _close(context.session_id)

    @replaces(module.ScriptRunner, "_on_script_finished")
    def on_script_finished(self: Any, ctx: Any, *args: Any, **keywords: Any) -> Any:
        session = INTEGRATION.ask(getattr, ctx, "session_id") or ""
        closing, tidy_up = quiet.lookup(_closing, session), partial(original, self, ctx, *args, **keywords)
        try:
            return tidy_up() if closing is None else closing.last.run(tidy_up)
        finally:
            INTEGRATION.ask(note_free, ctx, closing)


def _count(message: Any) -> None:
    """An element's message goes out after the script has moved on, so it is counted where the script makes it."""
    if running := unit.current():
        size = message.ByteSize()
        running.size += size
        if size >= answers.LARGE:
            answers.describe_maker_here(running)


@INTEGRATION.on_import(_RUNNER)
def _sizes(module: Any) -> None:
    original = module.ScriptRunner._enqueue_forward_msg

    @replaces(module.ScriptRunner, "_enqueue_forward_msg")
    def enqueue(self: Any, msg: Any) -> Any:
        try:
            result = original(self, msg)
        except BaseException:  # this is where a newer rerun stops the script
            hide_frame()
            raise
        INTEGRATION.ask(_count, msg)
        return result


@INTEGRATION.on_import("streamlit.runtime.runtime")
def _answers(module: Any) -> None:
    original = module.Runtime._send_message

    def note_sent(session: str, message: Any) -> None:
        _connected.add(session)
        if message.HasField("script_finished"):
            _close(session, told=True)

    @replaces(module.Runtime, "_send_message")
    def send_message(self: Any, session_info: Any, msg: Any) -> Any:
        INTEGRATION.ask(lambda: note_sent(session_info.session.id, msg))
        return original(self, session_info, msg)


def _note_gone(session: str) -> None:
    _connected.discard(session)
    _close(session)


@INTEGRATION.on_import("streamlit.runtime.websocket_session_manager")
def _departures(module: Any) -> None:
    def watch(method: str) -> None:
        original = getattr(module.WebsocketSessionManager, method)

        @replaces(module.WebsocketSessionManager, method)
        def leave(self: Any, session_id: str) -> Any:
            INTEGRATION.ask(_note_gone, session_id)
            return original(self, session_id)

    watch("disconnect_session")
    watch("close_session")


@INTEGRATION.on_import("streamlit.navigation.page")
def _page_runs(module: Any) -> None:
    page_class: Any = module.Page if isinstance(module.Page, type) else module.StreamlitPage
    original = page_class.run

    @replaces(page_class, "run")
    def run(self: Any) -> Any:
        rerun = _running()
        if rerun is None or rerun.script is None:
            return original(self)
        script, name = rerun.script[0], INTEGRATION.ask(rerun.learn_page, self)
        if name is not None:
            script.rename(routes.RERUN, name, _BY_PAGE)
        return script.run(original, self)


@INTEGRATION.on_import("streamlit.runtime.fragment")
def _fragments(module: Any) -> None:
    storage = module.MemoryFragmentStorage
    method = "lookup" if hasattr(storage, "lookup") else "get"  # before 1.58
    original = getattr(storage, method)

    # A fragment is looked up only to be rerun by itself.
    @replaces(storage, method)
    def lookup(self: Any, key: str) -> Any:
        fragment, rerun = original(self, key), _running()
        name = None if rerun is None else INTEGRATION.ask(rerun.name_of, fragment)
        return fragment if name is None else partial(_run_part, routes.RERUN, name, fragment)


def _call_back(callback: object, function: Callable[..., Any], /, *args: Any) -> Any:
    name = INTEGRATION.ask(callback_names.name_of, callback)
    return function(*args) if name is None else _run_part(routes.CALLBACK, name.text, function, *args)


def _callback_of(states: Any, widget_id: str) -> object:
    metadata = states.widget_metadata.get(widget_id)
    return metadata and metadata.callback


@INTEGRATION.on_import("streamlit.runtime.state.session_state")
def _widget_callbacks(module: Any) -> None:
    original = module.WStates.call_callback

    @replaces(module.WStates, "call_callback")
    def call_callback(self: Any, widget_id: str) -> Any:
        return _call_back(INTEGRATION.ask(_callback_of, self, widget_id), original, self, widget_id)


@INTEGRATION.on_import("streamlit.runtime.state.session_state")
def _component_callbacks(module: Any) -> None:
    if "callbacks" not in module.WidgetMetadata.__annotations__:  # a component has had these since 1.51
        return
    original = module.SessionState._execute_widget_callback

    @replaces(module.SessionState, "_execute_widget_callback")
    def execute_widget_callback(self: Any, /, *args: Any, **keywords: Any) -> Any:
        # The callback's place among the arguments differs between releases.
        callback = INTEGRATION.ask(next, filter(callable, args), None)
        return _call_back(callback, partial(original, self, *args, **keywords))
