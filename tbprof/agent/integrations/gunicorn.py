"""gunicorn's WSGI workers and its ASGI one."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import route_application
from tbprof.agent.work import asgi, wsgi

INTEGRATION = Integration("gunicorn", tested="27.0")

_WSGI_WORKERS = tuple(f"gunicorn.workers.{name}" for name in ("sync", "gthread", "base_async"))


@INTEGRATION.on_import("gunicorn.workers.base")
def _wsgi_workers(module: Any) -> None:
    route_application(module.Worker, "wsgi", _WSGI_WORKERS, wsgi.serve)


@INTEGRATION.on_import("gunicorn.workers.gasgi")
def _asgi_worker(module: Any) -> None:
    route_application(module.ASGIWorker, "asgi", ("gunicorn.asgi.",), asgi.serve)
