"""Decides which port is the application's, and when it is ready.

An agent marks the port that its process serves (see agent/process/listeners.py). Where none does, because the
server listens outside Python or was handed its socket, the operating system says which ports are open.
"""

import contextlib
import ipaddress
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import psutil

from tbprof.errors import UserError
from tbprof.model import NANOSECONDS
from tbprof.recording.milestones import Milestones
from tbprof.supervise.agent_trouble import agent_trouble
from tbprof.supervise.grace import Stopwatch
from tbprof.supervise.server import Server
from tbprof.terminal import say
from tbprof.traffic.address import Address
from tbprof.traffic.applications import Application, recognise

_LOOK_SECONDS = 0.25
# If no agent reports a port, the server counts as ready after this many seconds of being idle, or of being busy.
_IDLE_SECONDS, _BUSY_SECONDS = 3.0, 60.0
_SAY_AFTER_SECONDS = 10
_GIVE_UP_IDLE_SECONDS = 300


class Port(NamedTuple):
    pid: int
    host: str
    number: int


def open_ports(pids: Iterable[int]) -> list[Port]:
    ports = []
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            sockets = psutil.Process(pid).net_connections("tcp")
            ports += [Port(pid, *socket.laddr) for socket in sockets if socket.status == psutil.CONN_LISTEN]
    return ports


def _reachable(host: str) -> str:
    address = ipaddress.ip_address(host.partition("%")[0])
    if not address.is_unspecified:
        return host
    return "127.0.0.1" if address.version == 4 else "::1"


def _listed(ports: Iterable[Port]) -> str:
    return ", ".join(map(str, sorted({port.number for port in ports})))


class PortSearch:
    def __init__(self, server: Server, wanted: int | None, *, only: Application | None = None) -> None:
        """`only` is the one application that the requests are for, if there is one."""
        self._server, self._wanted, self._only = server, wanted, only
        self._milestones = Milestones(server.recording)
        self._looked_at = 0.0
        self._open: list[Port] = []
        self._in_all = Stopwatch(server.tree)
        self._since_change = Stopwatch(server.tree)  # since a port was last opened or closed
        self._idle_when_last_busy = 0.0
        self._has_spoken = False
        self._chosen: Port | None = None

    def _marked(self, name: str) -> list[Port]:
        return [Port(mark["pid"], mark["host"], mark["port"]) for mark in self._milestones.named(name)]

    def _pids(self, name: str) -> set[int]:
        return {mark["pid"] for mark in self._milestones.named(name)}

    def _awaited_from_notebook(self) -> Application | None:
        """A notebook's own ports are open long before a cell starts the application."""
        return self._only if self._pids("notebook") or self._pids("kernel") else None

    def _eligible(self, ports: list[Port]) -> list[Port]:
        if self._wanted is not None:
            return [port for port in ports if port.number == self._wanted]
        if application := self._awaited_from_notebook():
            return [port for port in ports if port.pid in application.pids(self._milestones)]
        return ports

    def _named_in_command(self, ports: list[Port]) -> list[Port]:
        numbers = re.findall(r"(?:--(?:server.)?port[= ]|-p |:)(\d+)\b", " ".join(self._server.target.argv))
        return [port for port in ports if str(port.number) in numbers] or ports

    def _look(self) -> None:
        self._looked_at = time.monotonic()
        now_open = open_ports(self._server.tree.look())
        if set(now_open) != set(self._open):
            self._since_change, self._idle_when_last_busy = Stopwatch(self._server.tree), 0.0
        self._open = now_open
        self._in_all.advance()
        busy = self._since_change.busy
        self._since_change.advance()
        if self._since_change.busy > busy:
            self._idle_when_last_busy = self._since_change.idle

    def _unannounced(self) -> list[Port]:
        """The likeliest application port among those that no agent has reported, once the server seems to be ready."""
        undecided = {port.number for port in Counter(self._marked("opened")) - Counter(self._marked("let_go"))}
        ports = self._eligible([port for port in self._open if port.number not in undecided])
        if self._wanted is None:
            ports = [port for port in ports if port.pid not in self._pids("kernel")]
        if of_ready_process := [port for port in ports if port.pid in self._pids("ready")]:
            return of_ready_process
        watch = self._since_change
        if watch.idle - self._idle_when_last_busy < _IDLE_SECONDS and watch.busy < _BUSY_SECONDS:
            return []
        if ports and (trouble := agent_trouble(self._server)):
            raise UserError(trouble)
        return [port for port in ports if port.pid in self._milestones.pids] or ports

    def _awaited(self) -> str:
        if self._wanted is not None:
            others = f" So far it has opened {_listed(self._open)}." if self._open else ""
            return f"the server to listen on port {self._wanted} (--server-port).{others}"
        if application := self._awaited_from_notebook():
            name = application.name
            return f"the notebook to start a {name}. One that was running already is not profiled: stop it first."
        if self._open:
            return f"the server to start serving. If {_listed(self._open)} is its port, say so with --server-port."
        return "the server to listen on a TCP port."

    def _choose(self) -> Port | None:
        self._milestones.refresh()
        if announced := self._eligible(self._marked("listening")):
            return self._named_in_command(announced)[0]
        if time.monotonic() - self._looked_at < _LOOK_SECONDS:
            return None
        self._look()
        # An agent marks a port just after it has been opened.
        self._milestones.refresh()
        if self._eligible(self._marked("listening")):
            return None
        ports = self._named_in_command(self._unannounced())
        if len({port.number for port in ports}) > 1:
            raise UserError(f"the server listens on ports {_listed(ports)}. Name the application's with --server-port.")
        return min(ports, default=None)

    def poll(self, *, aloud: bool = True) -> Address | None:
        """The application's address, once it is ready. Call many times a second."""
        self._chosen = port = self._choose()
        if port is not None:
            return Address(
                _reachable(port.host), port.number, self._application.path_prefix(self._milestones, port.pid)
            )
        if self._in_all.idle > _GIVE_UP_IDLE_SECONDS and not self._awaited_from_notebook():
            raise UserError(f"gave up after {_GIVE_UP_IDLE_SECONDS} idle seconds of waiting for {self._awaited()}")
        waited = (time.monotonic_ns() - self._server.launched) / NANOSECONDS
        if aloud and waited > _SAY_AFTER_SECONDS and not self._has_spoken:
            self._has_spoken = True
            say(f"after {_SAY_AFTER_SECONDS} s, still waiting for {self._awaited()}")
        return None

    @property
    def _application(self) -> Application:
        assert self._chosen is not None
        return recognise(self._milestones, self._chosen.pid)

    def wait_until_loaded(
        self, address: Address, stop: threading.Event, check: Callable[[], None] = lambda: None
    ) -> None:
        self._milestones.refresh()
        self._application.wait_until_loaded(self._milestones, address, stop, check)

    def startup(self) -> int:
        """The nanoseconds from the launch until it could serve. Call as soon as the address is known."""
        assert self._chosen is not None
        moments = [mark["since"] for mark in self._milestones.named("listening") if mark["port"] == self._chosen.number]
        moments = moments or [mark["time"] for mark in self._milestones.named("ready")]
        went_idle = time.monotonic_ns() - round((self._since_change.idle - self._idle_when_last_busy) * NANOSECONDS)
        return int(moments[0] if moments else went_idle) - self._server.launched

    def doubts(self) -> list[str]:
        """Warnings for the report, given all that has been marked by now."""
        self._milestones.refresh()
        if self._chosen is None or self._wanted is not None or self._application.mark:
            return []
        others = [port for port in self._marked("listening") if port.number != self._chosen.number]
        if not others:
            return []
        return [f"Requests went to port {self._chosen.number}. It also served {_listed(others)}: see --server-port."]
