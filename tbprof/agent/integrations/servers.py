"""Puts the request labels between a server and its application."""

from __future__ import annotations

from functools import partial
from typing import Any

from tbprof.agent.imports import when_imported
from tbprof.agent.patching import replace_function, route_application
from tbprof.agent.work import asgi, wsgi

_GUNICORN_WSGI_WORKERS = tuple(f"gunicorn.workers.{name}" for name in ("sync", "gthread", "base_async", "ggevent"))


def _werkzeug(module: Any) -> None:
    route_application(module.BaseWSGIServer, "app", ("werkzeug.serving",), wsgi.serve)


def _wsgiref(module: Any) -> None:
    original = module.BaseHandler.run

    def run(self: Any, application: Any) -> Any:
        return original(self, partial(wsgi.serve, application))

    replace_function(module.BaseHandler, "run", run)


def _gunicorn(module: Any) -> None:
    route_application(module.Worker, "wsgi", _GUNICORN_WSGI_WORKERS, wsgi.serve)
    route_application(module.Worker, "asgi", ("gunicorn.asgi.protocol",), asgi.serve)


def _uvicorn(module: Any) -> None:
    route_application(module.Config, "loaded_app", ("uvicorn.protocols.http",), asgi.serve)


def install() -> None:
    when_imported("werkzeug.serving", _werkzeug)
    when_imported("wsgiref.handlers", _wsgiref)
    when_imported("gunicorn.workers.base", _gunicorn)
    when_imported("uvicorn.config", _uvicorn)
