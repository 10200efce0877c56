"""uvicorn, with any of its HTTP and WebSocket protocols."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import route_application
from tbprof.agent.work import asgi

INTEGRATION = Integration("uvicorn", tested="0.58")


@INTEGRATION.on_import("uvicorn.config")
def _config(module: Any) -> None:
    route_application(module.Config, "loaded_app", ("uvicorn.protocols.",), asgi.serve)
