"""Tells `Listeners` when a socket is opened and when it is served, for each way in which servers do those."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from tbprof.agent import journal, labels, quiet
from tbprof.agent.imports import when_imported
from tbprof.agent.patching import before_method, notify, replace_function
from tbprof.agent.process.listeners import Listeners

# Their loops are out of our sight, but they listen only as they are about to serve.
_SERVE_AT_ONCE = ("waitress.", "twisted.", "eventlet.", "trio.")


def _guarded(listener: Callable[[Any], None], subject: object) -> None:
    try:
        listener(subject)
    except Exception as error:
        journal.note(
            "hook", f"tbprof lost track of a socket ({type(error).__name__}), so start-up may end at the wrong moment."
        )


def _before(owner: type, name: str, listener: Callable[[Any], None]) -> None:
    before_method(owner, name, partial(_guarded, listener))


class Readiness:
    def __init__(self, wanted_port: int | None, *, children: bool) -> None:
        self._listeners = Listeners(wanted_port)
        self._children = children
        self._selects: dict[Any, Any] = {}  # the classes of selectors that are hooked, and their own methods

    def _watch_selectors(self) -> None:
        """Hook `select` only while a socket waits to be served, as an event loop calls it on each turn."""
        if not self._listeners.unserved():
            while self._selects:
                kind, select = self._selects.popitem()
                kind.select = select
        elif not self._selects and "selectors" in sys.modules:
            for kind in set(filter(lambda value: isinstance(value, type), vars(sys.modules["selectors"]).values())):
                if "select" in vars(kind) and kind not in self._selects:
                    self._selects[kind] = vars(kind)["select"]
                    _before(kind, "select", self._on_select)

    def _on_select(self, selector: Any) -> None:
        for listener in self._listeners.unserved():
            if listener.descriptor in (selector.get_map() or ()) and listener.is_open():
                self._listeners.served(listener)
        self._watch_selectors()

    def _on_open(self, socket: Any) -> None:
        self._listeners.opened(socket)
        self._watch_selectors()

    def _on_listen(self, caller: str, socket: Any) -> None:
        if caller.startswith("gunicorn.") and self._children:
            self._listeners.opened_for_workers(socket)
        elif caller.startswith((*_SERVE_AT_ONCE, "gunicorn.")):
            self._listeners.serving(socket)
        else:
            self._on_open(socket)

    def _socket(self, module: Any) -> None:
        original = module.socket.listen

        def listen(socket: Any, /, *args: Any) -> None:
            original(socket, *args)
            caller = quiet.lookup(quiet.get_frame(1).f_globals, "__name__", "")
            notify(partial(_guarded, partial(self._on_listen, caller)), socket)

        replace_function(module.socket, "listen", listen)
        _before(module.socket, "accept", self._listeners.accepting)

    def _socketserver(self, module: Any) -> None:
        # A reloader's child inherits its socket and never calls listen().
        _before(module.BaseServer, "serve_forever", lambda server: self._on_open(getattr(server, "socket", None)))

    def _uvicorn(self, module: Any) -> None:
        def on_serve(server: Any) -> None:
            for listening in getattr(server, "servers", ()):
                for socket in listening.sockets or ():
                    self._listeners.serving(socket)
            labels.end_startup()

        _before(module.Server, "main_loop", on_serve)

    def _gevent(self, module: Any) -> None:
        def on_serve(server: Any) -> None:
            if not labels.ready:
                self._listeners.serving(getattr(server, "socket", None))

        _before(module.BaseServer, "start_accepting", on_serve)

    def _gunicorn(self, module: Any) -> None:
        def on_run(worker: Any) -> None:
            for socket in worker.sockets:
                self._listeners.serving(socket)
            labels.end_startup()

        def on_boot(worker: Any) -> None:
            if not worker.booted:
                if labels.ready:
                    labels.resume_startup()
                # Each kind of worker has a run() of its own, looked up once the application is loaded.
                _before(type(worker), "run", on_run)

        _before(module.Worker, "init_process", on_boot)

    def install(self) -> None:
        when_imported("socket", self._socket)
        when_imported("selectors", lambda module: self._watch_selectors())
        when_imported("socketserver", self._socketserver)
        when_imported("uvicorn.server", self._uvicorn)
        when_imported("gevent.baseserver", self._gevent)
        when_imported("gunicorn.workers.base", self._gunicorn)
        when_imported("gunicorn.arbiter", _gunicorn_master)
        when_imported("uvloop", _uvloop)
        when_imported("granian._futures", _granian)
        os.register_at_fork(
            before=partial(notify, Listeners.before_fork, self._listeners),
            after_in_child=partial(notify, Listeners.after_fork, self._listeners),
        )

    def tick(self) -> None:
        self._listeners.tick()


def _gunicorn_master(module: Any) -> None:
    # Its threaded worker waits that long for a browser's idle connection, however healthy it is.
    _before(module.Arbiter, "start", lambda master: journal.mark("drains", seconds=float(master.cfg.graceful_timeout)))


# These two listen outside Python. Once start-up has ended, tbprof asks the operating system for the port.


def _uvloop(module: Any) -> None:
    def on_create(loop: Any) -> None:
        if "uvicorn.server" not in sys.modules:
            labels.end_startup()

    _before(module.Loop, "create_server", on_create)


def _granian(module: Any) -> None:
    original = module._new_cbscheduler

    def new_scheduler(*args: Any, **keywords: Any) -> Any:
        # The last thing that a worker does before it serves.
        notify(lambda _: labels.end_startup(), None)
        return original(*args, **keywords)

    replace_function(module, "_new_cbscheduler", new_scheduler)
