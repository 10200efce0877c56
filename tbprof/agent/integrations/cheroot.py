"""Cheroot, which is CherryPy's server."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import route_application
from tbprof.agent.work import wsgi

INTEGRATION = Integration("Cheroot", tested="11.1")


@INTEGRATION.on_import("cheroot.wsgi")
def _server(module: Any) -> None:
    route_application(module.Server, "wsgi_app", ("cheroot.wsgi",), wsgi.serve)
