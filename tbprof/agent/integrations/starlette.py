"""Starlette: requests under any server, named by their rules."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces
from tbprof.agent.work import asgi, http, routes, unit
from tbprof.agent.work.route_names import with_prefix

INTEGRATION = Integration("Starlette", tested="1.11")


def _rule(route: Any, scope: dict[str, Any]) -> str:
    return with_prefix(scope["path"], route.path, scope.get("path_params", {}))


def name_requests(integration: Integration, route_class: type[Any]) -> None:
    original = route_class.handle

    @replaces(route_class, "handle")
    async def handle(self: Any, scope: dict[str, Any], receive: Any, send: Any) -> Any:
        request = unit.current()
        if request is None or request.rank >= routes.BY_RULE:
            return await original(self, scope, receive, send)
        http.follow_rule(request, integration.ask(_rule, self, scope))
        return await request.awaited(original(self, scope, receive, send))


@INTEGRATION.on_import("starlette.applications")
def _application(module: Any) -> None:
    asgi.hook_application(module.Starlette)


@INTEGRATION.on_import("starlette.routing")
def _rules(module: Any) -> None:
    name_requests(INTEGRATION, module.Route)
