"""werkzeug's server, which TensorBoard, Flask and Dash run on."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import route_application
from tbprof.agent.work import wsgi

INTEGRATION = Integration("Werkzeug", tested="3.1")


@INTEGRATION.on_import("werkzeug.serving")
def _serving(module: Any) -> None:
    route_application(module.BaseWSGIServer, "app", ("werkzeug.serving",), wsgi.serve)
