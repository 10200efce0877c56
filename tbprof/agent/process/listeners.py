"""Decides which of this process's listening sockets is the application's. Start-up ends when that one is served.

Opening a socket proves little, as it may be for metrics or a test for a free port. A socket that the main thread serves
is the application's at once. One that another thread serves becomes so when a client connects, or when the main thread
has nothing else to do. Call everything here under PROFILER.
"""

from __future__ import annotations

import sys
from _weakref import ref
from types import FrameType
from typing import Any, NamedTuple

from tbprof.agent import isolation, journal, labels, quiet, threads
from tbprof.agent.process import usage

_SECOND = 10**9
_IDLE_PATIENCE, _BUSY_PATIENCE = 5 * _SECOND, 60 * _SECOND
_BUSY_SHARE = 0.05
# Their ports are never the application's.
_TOOLS = {"prometheus_client", "debugpy", "_pydevd_bundle", "pydevd", "multiprocessing", "aiomonitor"}
# These modules open sockets on behalf of their callers, so they do not tell what a socket is for.
_SOCKET_HELPERS = {"tbprof", "socket", "socketserver", "http", "wsgiref", "asyncio"}
# Start-up is over once one of these serves, on whichever thread.
_WEB_SERVERS = {"werkzeug", "django", "uvicorn", "hypercorn", "tornado", "aiohttp", "waitress", "cheroot", "gevent"}
# These serve on another thread, and keep the main one only to wait or to watch files.
_IDLE_ON_MAIN_THREAD = ("werkzeug._reloader", "django.utils.autoreload", "gradio.", "cherrypy.")


def _modules(frame: FrameType | None) -> list[str]:
    """The module of each frame, innermost first."""
    names = []
    while frame is not None:
        names.append(str(frame.f_globals.get("__name__")))
        frame = frame.f_back
    return names


def _running_packages() -> list[str]:
    """Innermost first."""
    return [module.partition(".")[0] for module in _modules(sys._getframe())]


def _belongs_to_a_tool() -> bool:
    """Whether a tool opened the socket. Only the nearest caller counts, as tools also run whole applications."""
    return next((package for package in _running_packages() if package not in _SOCKET_HELPERS), None) in _TOOLS


def _main_modules() -> list[str]:
    return _modules(sys._current_frames().get(threads.main_ident))


def _main_is_kept() -> bool:
    return any(module.startswith(_IDLE_ON_MAIN_THREAD) for module in _main_modules())


def _main_waits_for_threads() -> bool:
    modules = _main_modules()
    is_for_a_result = any(module.startswith(("concurrent.", "queue")) for module in modules)
    return modules[:1] == ["threading"] and not is_for_a_result


class _Address(NamedTuple):
    host: str
    port: int


def _tcp_address(socket: Any) -> _Address | None:
    try:
        address = isolation.ask_socket(socket, "getsockname")
    except (AttributeError, OSError):
        return None
    if not isinstance(address, tuple):  # a Unix socket
        return None
    host, port, *_ = address
    return _Address(host, port) if isinstance(port, int) and port else None


class _Listener:
    def __init__(self, socket: Any, address: _Address) -> None:
        self.address = address
        self.descriptor: int = isolation.ask_socket(socket, "fileno")
        self.since = quiet.now()
        self.is_served = False
        # A weak reference, as the program may close a socket by dropping it. uvloop's wrapper keeps nothing open.
        inner = getattr(socket, "_sock", socket)
        self._socket = ref(inner) if type(inner).__weakrefoffset__ else lambda: inner

    def is_open(self) -> bool:
        socket = self._socket()
        return socket is not None and isolation.ask_socket(socket, "fileno") == self.descriptor


class Listeners:
    def __init__(self, wanted_port: int | None) -> None:
        self._wanted_port = wanted_port
        self._undecided: dict[_Address, _Listener] = {}
        self._decided: set[_Address] = set()
        self._has_application = False
        self._last_tick, self._last_cpu, self._idle_since = 0, 0, 0

    def unserved(self) -> list[_Listener]:
        return [listener for listener in list(self._undecided.values()) if not listener.is_served]

    def _announce(self, listener: _Listener) -> None:
        address = listener.address
        if self._undecided.pop(address, None) is not None:
            self._decided.add(address)
            self._has_application = True
            journal.mark("listening", **address._asdict(), since=listener.since)
            labels.end_startup()

    def opened(self, socket: Any) -> _Listener | None:
        """Note a new listening socket. Returns its record, or None if its purpose is known already."""
        address = _tcp_address(socket)
        if address is None or address in self._decided or self._wanted_port not in (None, address.port):
            return None
        if address not in self._undecided or not self._undecided[address].is_open():
            journal.mark("opened", **address._asdict())
            if self._wanted_port is None and _belongs_to_a_tool():
                self._decided.add(address)
                return None
            self._undecided[address] = _Listener(socket, address)
            self._idle_since = quiet.now()
        return self._undecided.get(address)

    def opened_for_workers(self, socket: Any) -> None:
        """Note a socket that a master process has opened. Each worker reports when it starts to serve it."""
        if (address := _tcp_address(socket)) is not None:
            journal.mark("opened", **address._asdict())
        labels.end_startup()

    def served(self, listener: _Listener | None) -> None:
        """This thread is about to wait for clients on it."""
        if listener is None:
            return
        listener.is_served, listener.since = True, quiet.now()
        if threads.on_main_thread() or self._wanted_port or (not self._has_application and _main_is_kept()):
            self._announce(listener)
        elif _WEB_SERVERS.intersection(_running_packages()):
            labels.end_startup()

    def serving(self, socket: Any) -> None:
        self.served(self.opened(socket))

    def accepting(self, socket: Any) -> None:
        if self._has_application or (listener := self.opened(socket)) is None:
            return
        if listener.is_served:
            self._announce(listener)
        else:
            self.served(listener)

    def before_fork(self) -> None:
        """A socket that nobody serves yet is for the workers."""
        for listener in self.unserved():
            if listener.is_open():
                self._announce(listener)

    def after_fork(self) -> None:
        # The threads that served these are gone.
        self._decided.update(self._undecided)
        self._undecided.clear()

    def _idle_for(self, now: int) -> int:
        cpu = usage.cpu_time()
        if cpu - self._last_cpu > _BUSY_SHARE * (now - self._last_tick):
            self._idle_since = now
        self._last_tick, self._last_cpu = now, cpu
        return now - self._idle_since

    def tick(self) -> None:
        if not self._undecided:
            return
        now = quiet.now()
        idle = self._idle_for(now)
        settled = idle > _IDLE_PATIENCE or _main_is_kept() or (idle > _SECOND // 2 and _main_waits_for_threads())
        # Newest first: an application tends to start its server last.
        for address, listener in reversed(list(self._undecided.items())):
            is_overdue = now - listener.since > _BUSY_PATIENCE
            if not listener.is_open():
                self._undecided.pop(address, None)
                journal.mark("let_go", **address._asdict())
            elif not self._has_application and (settled or is_overdue):
                self._announce(listener)
            elif is_overdue or (self._has_application and listener.is_served):
                self._undecided.pop(address, None)
                self._decided.add(address)
