"""Finds the end of start-up, and the address that the server took."""

from __future__ import annotations

from typing import Any

from tbprof.agent import journal, labels
from tbprof.agent.imports import when_imported
from tbprof.agent.patching import before_method, notify, replace_function


def _announce(listener: Any) -> None:
    try:
        address = listener.getsockname()
    except (AttributeError, OSError):
        return
    if not (isinstance(address, tuple) and isinstance(address[1], int) and address[1]):
        return  # a Unix socket: multiprocessing listens on those too
    labels.end_startup()
    journal.mark("listening", host=address[0], port=address[1])


def _socket(module: Any) -> None:
    original = module.socket.listen

    def listen(self: Any, /, *args: Any) -> None:
        original(self, *args)
        notify(_announce, self)

    replace_function(module.socket, "listen", listen)


def _socketserver(module: Any) -> None:
    def on_serve(server: Any) -> None:
        # A reloader's child inherits its socket and never calls listen().
        if not labels.ready:
            _announce(getattr(server, "socket", None))
            labels.end_startup()

    before_method(module.BaseServer, "serve_forever", on_serve)


def _uvicorn(module: Any) -> None:
    def on_serve(server: Any) -> None:
        # uvloop listens from C.
        if not labels.ready:
            for listening in getattr(server, "servers", ()):
                for listener in listening.sockets or ():
                    _announce(listener)
            labels.end_startup()

    before_method(module.Server, "main_loop", on_serve)


def _gunicorn(module: Any) -> None:
    def on_boot(worker: Any) -> None:
        if labels.ready and not worker.booted:
            labels.resume_startup()
            # Each kind of worker has a run() of its own, looked up once the application is loaded.
            before_method(type(worker), "run", lambda worker: labels.end_startup())

    before_method(module.Worker, "init_process", on_boot)


def install() -> None:
    when_imported("socket", _socket)
    when_imported("socketserver", _socketserver)
    when_imported("uvicorn.server", _uvicorn)
    when_imported("gunicorn.workers.base", _gunicorn)
