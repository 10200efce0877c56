"""waitress. Its main thread does the sending, so a request ends when the body has been handed to that."""

from __future__ import annotations

from functools import partial
from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import route_application
from tbprof.agent.work import wsgi

INTEGRATION = Integration("waitress", tested="3.0")


@INTEGRATION.on_import("waitress.server")
def _server(module: Any) -> None:
    route_application(module.BaseWSGIServer, "application", ("waitress.task",), partial(wsgi.serve, in_server=False))
