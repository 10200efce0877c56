"""Bottle: requests under any server, named by their rules."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces
from tbprof.agent.work import http, path_words, unit, wsgi
from tbprof.agent.work.route_names import below

INTEGRATION = Integration("Bottle", tested="0.13")


@INTEGRATION.on_import("bottle")
def _application(module: Any) -> None:
    wsgi.hook_application(module.Bottle)


def _rule(request: unit.Unit, environ: wsgi.Environ, matched: Any) -> str | None:
    route = matched[0]
    if "mountpoint" in route.config or "mountpoint.prefix" in route.config:  # the mounted application knows better
        path_words.add(route.rule)
        return None
    return below(environ.get("SCRIPT_NAME", ""), route.rule)


@INTEGRATION.on_import("bottle")
def _rules(module: Any) -> None:
    original = module.Router.match

    @replaces(module.Router, "match")
    def match(self: Any, environ: wsgi.Environ) -> Any:
        matched = original(self, environ)
        http.name_by_rule(INTEGRATION.ask, _rule, environ, matched)
        return matched
