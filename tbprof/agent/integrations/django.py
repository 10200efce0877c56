"""Django: requests under any server, named by their URL patterns."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces
from tbprof.agent.work import asgi, http, unit, wsgi
from tbprof.agent.work.route_names import below

INTEGRATION = Integration("Django", tested="5.2")


@INTEGRATION.on_import("django.core.handlers.wsgi")
def _wsgi_application(module: Any) -> None:
    wsgi.hook_application(module.WSGIHandler)


@INTEGRATION.on_import("django.core.handlers.asgi")
def _asgi_application(module: Any) -> None:
    asgi.hook_application(module.ASGIHandler)


def _rule(request: Any, match: Any) -> str:
    return below(request.META.get("SCRIPT_NAME", ""), f"/{match.route}")


@INTEGRATION.on_import("django.core.handlers.base")
def _rules(module: Any) -> None:
    original = module.BaseHandler.resolve_request

    @replaces(module.BaseHandler, "resolve_request")
    def resolve_request(self: Any, request: Any) -> Any:
        match = original(self, request)
        running = unit.current()
        if running is not None:
            http.follow_rule(running, INTEGRATION.ask(_rule, request, match))
        return match
