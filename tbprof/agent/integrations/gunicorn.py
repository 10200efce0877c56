"""gunicorn's WSGI workers and its ASGI one."""

from __future__ import annotations

from functools import partial
from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import route_application
from tbprof.agent.work import arrivals, asgi, queues, wsgi
from tbprof.agent.work.arrivals import Server, descriptor_of
from tbprof.agent.work.queues import Queue

INTEGRATION = Integration("gunicorn", tested="27.0")

_SETTING = "gunicorn's --workers times --threads"
# Each kind of worker's module and class, and what its requests wait for.
_WSGI_WORKERS = {
    ("sync", "SyncWorker"): Queue(queues.RUNNING_UNITS, "a worker", "worker", setting=_SETTING),
    ("gthread", "ThreadWorker"): Queue(queues.RUNNING_UNITS, "a worker's thread", "thread", setting=_SETTING),
    ("base_async", "AsyncWorker"): queues.LOOP,
}


def _wsgi_worker(name: str, queue: Queue, module: Any) -> None:
    server = Server(queue, lambda environ, start_response: descriptor_of(environ["gunicorn.socket"]))
    route_application(getattr(module, name), "wsgi", (module.__name__,), partial(wsgi.serve, server=server))


for (_module, _name), _queue in _WSGI_WORKERS.items():
    INTEGRATION.on_import(f"gunicorn.workers.{_module}")(partial(_wsgi_worker, _name, _queue))


def _descriptor(scope: Any, receive: Any) -> int:
    reader = receive.__self__
    return arrivals.descriptor_of_transport(getattr(reader, "protocol", reader).transport)


@INTEGRATION.on_import("gunicorn.workers.gasgi")
def _asgi_worker(module: Any) -> None:
    serve = partial(asgi.serve, server=Server(queues.LOOP, _descriptor))
    route_application(module.ASGIWorker, "asgi", ("gunicorn.asgi.",), serve)
