"""What is particular to TensorBoard: its path prefix, who loads its logs, and its one route for three plugins."""

from __future__ import annotations

from functools import partial
from typing import Any

from tbprof.agent import journal, labels
from tbprof.agent.imports import when_imported
from tbprof.agent.patching import before_method, replace_function
from tbprof.agent.work import unit
from tbprof.recording.writer import EMPTY

_SERIES_PLUGINS = ("scalars", "histograms", "images")
_marked: set[str] = set()


def _mark_once(name: str) -> None:
    if name not in _marked:
        token = labels.enter(labels.PROFILER)
        _marked.add(name)
        journal.mark(name)
        labels.leave(token)


def _program(module: Any) -> None:
    def on_bind(server: Any) -> None:
        flags = getattr(server, "_flags", None)
        journal.mark("tensorboard", prefix=str(getattr(flags, "path_prefix", "") or "").rstrip("/"))

    if hasattr(module, "WerkzeugServer"):
        before_method(module.WerkzeugServer, "server_bind", on_bind)


def _data_server(module: Any) -> None:
    original = module.SubprocessServerDataIngester.start

    def start(self: Any) -> Any:
        started = original(self)
        _mark_once("data_server")
        return started

    replace_function(module.SubprocessServerDataIngester, "start", start)


def _multiplexer(module: Any) -> None:
    original = module.EventMultiplexer.Reload
    loading: list[labels.Activity] = []

    def reload(self: Any) -> Any:
        token = labels.enter(labels.PROFILER)
        try:
            if not loading:
                loading.append(labels.Activity("loading"))
            labels.enter(loading[0].tag)
            return loading[0].visibly(original)(self)
        finally:
            labels.leave(token)
            _mark_once("loaded")

    replace_function(module.EventMultiplexer, "Reload", reload)
    before_method(module.EventMultiplexer, "AddRunsFromDirectory", lambda multiplexer: _mark_once("loading"))


def _series_route(request: unit.Unit, asked: Any) -> str | None:
    if request.activity.route == unit.OTHER:
        return None
    plugins = {series.get("plugin") for series in asked}
    plugin = "mixed" if len(plugins) > 1 else next((name for name in _SERIES_PLUGINS if name in plugins), "unknown")
    return f"{request.first_activity.route.partition(' ')[2]} [{plugin}]"


def _holds_no_data(answers: Any) -> bool:
    try:
        return not any(any(answer.get("runToSeries", {}).values()) for answer in answers)
    except (AttributeError, TypeError):
        return False


def _time_series(module: Any) -> None:
    original = module.MetricsPlugin._time_series_impl

    def time_series(*args: Any) -> Any:
        request = unit.current()
        if request is None:
            return original(*args)
        # The plugin is named in the request's body, which only TensorBoard may read.
        request.follow_rule(_series_route, request, args[-1])
        token = labels.enter(request.activity.tag)
        try:
            answers = request.activity.visibly(original)(*args)
            labels.enter(labels.PROFILER)
            if _holds_no_data(answers):
                request.flags |= EMPTY
            return answers
        finally:
            labels.leave(token)

    replace_function(module.MetricsPlugin, "_time_series_impl", time_series)
    module.http_util = _LabellingResponses(module.http_util)


class _LabellingResponses:
    """The metrics plugin's view of http_util. Most of a time series' cost is in the Respond that follows the split."""

    def __init__(self, http_util: Any) -> None:
        self._find = partial(getattr, http_util)
        self._http_util = http_util

    def __getattr__(self, name: str) -> Any:
        request = unit.current()
        if name == "Respond" and request is not None and request.activity is not request.first_activity:
            return partial(self._respond, request.activity)
        return self._find(name)

    def _respond(self, activity: labels.Activity, /, *args: Any, **keywords: Any) -> Any:
        token = labels.enter(activity.tag)
        try:
            return activity.visibly(self._http_util.Respond)(*args, **keywords)
        finally:
            labels.leave(token)


def install_milestones() -> None:
    when_imported("tensorboard.program", _program)
    when_imported("tensorboard.data.server_ingester", _data_server)
    for name in ("plugin_event_multiplexer", "event_multiplexer"):
        when_imported(f"tensorboard.backend.event_processing.{name}", _multiplexer)


def install_routes() -> None:
    when_imported("tensorboard.plugins.metrics.metrics_plugin", _time_series)
