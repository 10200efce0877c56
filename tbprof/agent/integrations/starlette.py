"""Starlette: requests under any server, named by their rules and by the mounts above those."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tbprof.agent import labels
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces
from tbprof.agent.work import asgi, http, path_words, routes, unit
from tbprof.agent.work.route_names import below, with_prefix

INTEGRATION = Integration("Starlette", tested="1.11")

Scope = dict[str, Any]

_BY_MOUNT = routes.BY_RULE - 1  # for a mounted application, unless that turns out to have rules of its own
_known_mounts: set[str] = set()


def _drop_mounts(request: unit.Unit, paths: list[str]) -> None:
    """The key of the mounts that a request has passed."""


def _mounts(request: unit.Unit, scope: Scope) -> str:
    paths: list[str] = request.state(_drop_mounts, list) if "app_root_path" in scope else []
    return "".join(paths)


def _view(route: Any, scope: Scope) -> tuple[object, str]:
    return route.endpoint, scope["path"]


def name_requests(integration: Integration, route_class: type[Any], path_of: Callable[[Any, Scope], str]) -> None:
    original = route_class.handle

    def rule(request: unit.Unit, route: Any, scope: Scope) -> str:
        if "app_root_path" not in scope and not scope.get("root_path"):
            return path_of(route, scope)
        return with_prefix(scope["path"], _mounts(request, scope) + path_of(route, scope), scope.get("path_params", {}))

    # Not a coroutine, which every step of the request would have to pass through.
    @replaces(route_class, "handle")
    def handle(self: Any, scope: Scope, receive: Any, send: Any) -> Any:
        request = http.name_by_rule(integration.ask, rule, self, scope)
        http.note_view(integration.ask, _view, self, scope)
        if labels.name_frames and request is not None and scope["type"] == "http":
            return request.awaited(original(self, scope, receive, send))
        return original(self, scope, receive, send)


@INTEGRATION.on_import("starlette.applications")
def _application(module: Any) -> None:
    asgi.hook_application(module.Starlette)


@INTEGRATION.on_import("starlette.routing")
def _rules(module: Any) -> None:
    for route_class in (module.Route, module.WebSocketRoute):
        name_requests(INTEGRATION, route_class, lambda route, scope: route.path)
    original = module.Mount.handle

    def note_mount(request: unit.Unit, mount: Any) -> bool:
        """Whether Starlette knows no rules below it."""
        request.state(_drop_mounts, list).append(mount.path)
        if mount.path not in _known_mounts:
            _known_mounts.add(mount.path)
            path_words.add(mount.path)
        return not mount.routes

    @replaces(module.Mount, "handle")
    def handle(self: Any, scope: Scope, receive: Any, send: Any) -> Any:
        request = unit.current()
        if request is not None and INTEGRATION.ask(note_mount, request, self):
            if request.method and (rule := INTEGRATION.ask(_rule_of_mount, request, scope)):
                request.rename(request.route.unit_kind, f"{request.method} {rule}", _BY_MOUNT)
            if labels.name_frames and scope["type"] == "http":
                return request.awaited(original(self, scope, receive, send))
        return original(self, scope, receive, send)


def _rule_of_mount(request: unit.Unit, scope: Scope) -> str:
    return below(scope.get("app_root_path") or "", _mounts(request, scope) + "/{path}")


@INTEGRATION.on_import("starlette.staticfiles")
def _static_files(module: Any) -> None:
    original = module.StaticFiles.get_path

    @replaces(module.StaticFiles, "get_path")
    def get_path(self: Any, scope: Scope) -> Any:
        http.name_by_rule(INTEGRATION.ask, _rule_of_mount, scope)
        return original(self, scope)
