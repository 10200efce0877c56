"""Flask: requests under any server, named by their rules."""

from __future__ import annotations

from typing import Any

from tbprof.agent import labels
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces
from tbprof.agent.work import http, unit, wsgi
from tbprof.agent.work.route_names import below

INTEGRATION = Integration("Flask", tested="3.1")


@INTEGRATION.on_import("flask.app")
def _application(module: Any) -> None:
    wsgi.hook_application(module.Flask)


@INTEGRATION.on_import("flask.app")
def _rules(module: Any) -> None:
    original, current_request = module.Flask.full_dispatch_request, module.request._get_current_object

    def rule(running: unit.Unit) -> str | None:
        request = current_request()
        return request.url_rule and below(request.script_root, request.url_rule.rule)

    def view(application: Any) -> tuple[object, str]:
        request = current_request()
        return application.view_functions.get(request.endpoint), request.path

    # Matching the URL ahead of Flask would run the program's converters twice.
    @replaces(module.Flask, "full_dispatch_request")
    def full_dispatch_request(*args: Any, **keywords: Any) -> Any:
        request = http.name_by_rule(INTEGRATION.ask, rule)
        http.note_view(INTEGRATION.ask, view, args[0])
        if request is None or not labels.name_frames:
            return original(*args, **keywords)
        return request.route.visibly(original)(*args, **keywords)
