"""Falcon: requests under any server, named by their URI templates."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces
from tbprof.agent.work import asgi, http, unit, wsgi
from tbprof.agent.work.route_names import below

INTEGRATION = Integration("Falcon", tested="4.4")


@INTEGRATION.on_import("falcon.app")
def _wsgi_application(module: Any) -> None:
    wsgi.hook_application(module.App)


@INTEGRATION.on_import("falcon.asgi.app")
def _asgi_application(module: Any) -> None:
    asgi.hook_application(module.App)


def _rule(running: unit.Unit, request: Any, found: Any) -> str | None:
    *_, template = found
    return below(request.root_path, template) if template else None


@INTEGRATION.on_import("falcon.app")
def _rules(module: Any) -> None:
    original = module.App._get_responder

    @replaces(module.App, "_get_responder")
    def get_responder(self: Any, req: Any) -> Any:
        found = original(self, req)
        http.name_by_rule(INTEGRATION.ask, _rule, req, found)
        return found
