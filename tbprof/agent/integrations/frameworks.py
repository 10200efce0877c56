"""Renames a request after the framework's own rule, once the framework has found it.

Matching the URL ahead of the framework would run the program's converters twice.
"""

from __future__ import annotations

import sys
from typing import Any

from tbprof.agent import labels
from tbprof.agent.imports import when_imported
from tbprof.agent.patching import replace_function
from tbprof.agent.work import asgi, unit
from tbprof.agent.work.route_names import fold_path, with_prefix


def _below(mount: str, rule: str) -> str:
    return (fold_path(mount) if mount else "") + rule


def _flask_rule() -> str | None:
    request = sys.modules["flask"].request
    return request.url_rule and _below(request.script_root, request.url_rule.rule)


def _flask(module: Any) -> None:
    original = module.Flask.full_dispatch_request

    def full_dispatch_request(*args: Any, **keywords: Any) -> Any:
        request = unit.current()
        if request is None:
            return original(*args, **keywords)
        request.follow_rule(_flask_rule)
        token = labels.enter(request.activity.tag)
        try:
            return request.activity.visibly(original)(*args, **keywords)
        finally:
            labels.leave(token)

    replace_function(module.Flask, "full_dispatch_request", full_dispatch_request)


def _starlette_rule(route: Any, scope: dict[str, Any]) -> str:
    return with_prefix(scope["path"], route.path, scope.get("path_params", {}))


def _label_route(route_class: Any) -> None:
    original = vars(route_class).get("handle")
    if original is None:
        return

    async def handle(self: Any, scope: dict[str, Any], receive: Any, send: Any) -> Any:
        request = unit.current()
        if request is None:
            return await original(self, scope, receive, send)
        request.follow_rule(_starlette_rule, self, scope)
        return await asgi.labelled(request.activity, original(self, scope, receive, send))

    replace_function(route_class, "handle", handle)


def _django(module: Any) -> None:
    original = module.BaseHandler.resolve_request

    def resolve_request(self: Any, http_request: Any) -> Any:
        match = original(self, http_request)
        request = unit.current()
        if request is not None:
            # The view runs after this returns, under the folded path, which the report then files under the rule.
            request.follow_rule(lambda: _below(http_request.META.get("SCRIPT_NAME", ""), f"/{match.route}"))
        return match

    replace_function(module.BaseHandler, "resolve_request", resolve_request)


def install() -> None:
    when_imported("flask.app", _flask)
    when_imported("starlette.routing", lambda module: _label_route(module.Route))
    when_imported("fastapi.routing", lambda module: _label_route(module.APIRoute))
    when_imported("django.core.handlers.base", _django)
