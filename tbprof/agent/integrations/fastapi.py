"""FastAPI, where it does not leave the work to Starlette."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.integrations.starlette import Scope, name_requests

INTEGRATION = Integration("FastAPI", tested="0.168")


@INTEGRATION.on_import("fastapi.routing")
def _rules(module: Any) -> None:
    if "handle" not in vars(module.APIRoute):  # an older version, which copies each route with its prefix
        return
    find_inclusion = module._get_scope_effective_route_context

    def path_of(route: Any, scope: Scope) -> str:
        inclusion = find_inclusion(scope)
        return str((inclusion if inclusion is not None and inclusion.original_route is route else route).path)

    name_requests(INTEGRATION, module.APIRoute, path_of)
