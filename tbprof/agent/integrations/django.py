"""Django: requests under any server, named by their URL patterns."""

from __future__ import annotations

from typing import Any

from tbprof.agent import labels
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces
from tbprof.agent.work import asgi, http, unit, wsgi
from tbprof.agent.work.route_names import below, from_pattern

INTEGRATION = Integration("Django", tested="5.2")


@INTEGRATION.on_import("django.core.handlers.wsgi")
def _wsgi_application(module: Any) -> None:
    wsgi.hook_application(module.WSGIHandler)


@INTEGRATION.on_import("django.core.handlers.asgi")
def _asgi_application(module: Any) -> None:
    asgi.hook_application(module.ASGIHandler)


def _rule(running: unit.Unit, request: Any, match: Any) -> str:
    return below(request.META.get("SCRIPT_NAME", ""), "/" + from_pattern(match.route))


def _view(request: Any, match: Any) -> tuple[object, str]:
    return match.func, request.path


@INTEGRATION.on_import("django.core.handlers.base")
def _rules(module: Any) -> None:
    original = module.BaseHandler.resolve_request

    @replaces(module.BaseHandler, "resolve_request")
    def resolve_request(self: Any, request: Any) -> Any:
        match = original(self, request)
        http.name_by_rule(INTEGRATION.ask, _rule, request, match)
        http.note_view(INTEGRATION.ask, _view, request, match)
        return match


@INTEGRATION.on_import("django.core.handlers.base")
def _visible_views(module: Any) -> None:
    """A sampler learns the rule only from a frame, and the view is called after resolve_request has returned."""
    original, is_async = module.BaseHandler.make_view_atomic, module.iscoroutinefunction

    def make_view_atomic(self: Any, view: Any) -> Any:
        atomic, running = original(self, view), unit.current()
        return atomic if running is None or is_async(atomic) else running.route.visibly(atomic)

    if labels.name_frames:
        replaces(module.BaseHandler, "make_view_atomic")(make_view_atomic)
