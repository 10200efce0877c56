"""granian's ASGI and WSGI interfaces. It serves from Rust, and passes each application through one function."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces
from tbprof.agent.work import arrivals, asgi, queues, wsgi
from tbprof.agent.work.queues import Queue

INTEGRATION = Integration("Granian", tested="2.8")

_WSGI_SERVER = arrivals.ANY_WSGI._replace(
    queue=Queue(queues.RUNNING_UNITS, "one of Granian's threads", "thread", setting="--blocking-threads")
)


def _hook(module: Any, serve: Callable[..., Any]) -> None:
    original = module._callback_wrapper

    @replaces(module, "_callback_wrapper")
    def callback_wrapper(callback: Any, *args: Any, **keywords: Any) -> Any:
        return original(partial(serve, callback), *args, **keywords)


@INTEGRATION.on_import("granian._granian")
def _connections(module: Any) -> None:
    arrivals.watch_library(module.ASGIWorker)


@INTEGRATION.on_import("granian.asgi")
def _asgi(module: Any) -> None:
    _hook(module, asgi.serve)


@INTEGRATION.on_import("granian.wsgi")
def _wsgi(module: Any) -> None:
    _hook(module, partial(wsgi.serve, in_server=False, server=_WSGI_SERVER))
