"""FastAPI, where it does not leave the work to Starlette."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.integrations.starlette import name_requests

INTEGRATION = Integration("FastAPI", tested="0.168")


@INTEGRATION.on_import("fastapi.routing")
def _rules(module: Any) -> None:
    if "handle" in vars(module.APIRoute):
        name_requests(INTEGRATION, module.APIRoute)
