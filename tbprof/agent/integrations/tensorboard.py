"""What is particular to TensorBoard: its paths, who loads its logs, and its one route for three plugins."""

from __future__ import annotations

from typing import Any

from tbprof.agent import journal, labels
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import assign, before_method, notify, replaces
from tbprof.agent.work import http, path_words, routes, unit
from tbprof.recording.masking import urls
from tbprof.recording.writer import EMPTY

INTEGRATION = Integration("TensorBoard", tested="2.22")

_LOADER_ROLE = "Reloader"  # its name for the threads that read logs
_SERIES_PLUGINS = ("scalars", "histograms", "images")
_LONGEST_HEAD = 16384  # bytes, of a poll
_marked: set[str] = set()


def _mark_once(name: str) -> None:
    if name not in _marked:
        token = labels.enter(labels.PROFILER)
        _marked.add(name)
        journal.mark(name)
        labels.leave(token)


# Not on the import of the package, which a program may use only to write logs.
@INTEGRATION.on_import("tensorboard.backend.application", always=True)
def _application(module: Any) -> None:
    urls.fold_after("experiment")
    journal.add("user_code", packages=["tensorboard"])


def _learn_paths(app: Any) -> None:
    path_words.add_table(app, ["experiment", app._path_prefix, *app.exact_routes, *app.prefix_routes])


@INTEGRATION.on_import("tensorboard.backend.application")
def _paths(module: Any) -> None:
    # Its last step in setting up, when every plugin's routes are in.
    before_method(module.TensorBoardWSGI, "_create_wsgi_app", lambda app: INTEGRATION.ask(_learn_paths, app))


@INTEGRATION.on_import("tensorboard.program", always=True)
def _program(module: Any) -> None:
    def on_bind(server: Any) -> None:
        flags = getattr(server, "_flags", None)
        journal.mark("tensorboard", prefix=str(getattr(flags, "path_prefix", "") or "").rstrip("/"))

    if hasattr(module, "WerkzeugServer"):
        before_method(module.WerkzeugServer, "server_bind", on_bind)


def _brings_probe(connection: Any, peek: int) -> bool:
    try:
        return f"\r\n{http.PROBE_HEADER}:".encode() in connection.recv(_LONGEST_HEAD, peek).lower()
    except (OSError, ValueError):  # the client has gone, or speaks TLS
        return False


@INTEGRATION.on_import("tensorboard.program")
def _probes(module: Any) -> None:
    """Keep the server's own handling of the tour's polls out of the profile too, and not only the application's."""
    original, peek = module.WerkzeugServer.process_request_thread, module.socket.MSG_PEEK

    @replaces(module.WerkzeugServer, "process_request_thread")
    def process_request_thread(self: Any, request: Any, client_address: Any) -> Any:
        if INTEGRATION.ask(_brings_probe, request, peek):
            return http.begin("GET", "", probe=True).run(original, self, request, client_address)
        return original(self, request, client_address)


def _tell_of_data_server(ingester: object) -> None:
    name, advice = "TensorBoard's Rust data server", "Pass --load_fast=false to load in Python."
    journal.note("data-server", f"{name} loaded the logs, unprofiled. {advice}")
    journal.add("peer", package="grpc", name=name, advice=advice)


@INTEGRATION.on_import("tensorboard.data.server_ingester", always=True)
def _data_server(module: Any) -> None:
    original = module.SubprocessServerDataIngester.start

    @replaces(module.SubprocessServerDataIngester, "start")
    def start(self: Any) -> Any:
        started = original(self)
        notify(_tell_of_data_server, self)
        return started


@INTEGRATION.on_import("tensorboard.backend.event_processing.event_multiplexer", always=True)
@INTEGRATION.on_import("tensorboard.backend.event_processing.plugin_event_multiplexer", always=True)
def _multiplexer(module: Any) -> None:
    original = module.EventMultiplexer.Reload
    loading: list[labels.Activity] = []

    @replaces(module.EventMultiplexer, "Reload")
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

    before_method(module.EventMultiplexer, "AddRunsFromDirectory", lambda multiplexer: _mark_once("loading"))
    journal.add("activity", tag=labels.BASE, kind="loading", route="", role=_LOADER_ROLE)


def _series_route(request: unit.Unit, asked: Any) -> str | None:
    if request.route.route == routes.OTHER or not all(isinstance(series, dict) for series in asked):
        return None
    plugins = {str(series.get("plugin")) for series in asked}
    plugin = "mixed" if len(plugins) > 1 else next((name for name in _SERIES_PLUGINS if name in plugins), "unknown")
    return f"{request.route.route} [{plugin}]"


def _holds_no_data(answers: Any) -> bool:
    return not any(any(answer.get("runToSeries", {}).values()) for answer in answers)


@INTEGRATION.on_import("tensorboard.plugins.metrics.metrics_plugin")
def _time_series(module: Any) -> None:
    original = module.MetricsPlugin._time_series_impl

    @replaces(module.MetricsPlugin, "_time_series_impl")
    def time_series(*args: Any) -> Any:
        request = unit.current()
        if request is None:
            return original(*args)
        # The plugin is named in the request's body, which only TensorBoard may read.
        if name := INTEGRATION.ask(_series_route, request, args[-1]):
            request.rename(routes.HTTP, name, routes.BY_DETAIL)
        answers = request.route.visibly(original)(*args)
        if INTEGRATION.ask(_holds_no_data, answers):
            request.flags |= EMPTY
        return answers

    if labels.name_frames:
        assign(module, "http_util", _VisibleResponses(module.http_util))


class _VisibleResponses:
    """The metrics plugin's view of http_util, for a sampler: most of a time series' cost is in its Respond."""

    def __init__(self, http_util: Any) -> None:
        self._http_util = http_util

    def __getattr__(self, name: str) -> Any:
        request, found = unit.current(), getattr(self._http_util, name)
        return request.route.visibly(found) if name == "Respond" and request is not None else found
