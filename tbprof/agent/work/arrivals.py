"""Begins a request at the moment when it reached the machine, which its connection tells."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from tbprof.agent import isolation, journal, labels, threads
from tbprof.agent.work import queues, routes
from tbprof.agent.work.queues import Queue, compiled
from tbprof.agent.work.unit import Unit

UNKNOWN = -1  # for a descriptor

_WORKERS = Queue(queues.RUNNING_UNITS, "the server", "worker")
_ONE_THREAD = Queue(queues.RUNNING_UNITS, "the server's thread", "thread")
_ACCEPTING = Queue(queues.GIL, "the server to read it")
_STARTING = Queue(queues.START, "the server to start")
_OWN_THREAD = "process_request_thread"  # the role of the threads that socketserver starts, one for each connection

_WHY_UNSEEN = (
    "this server does not show which connection a request came on, or the system keeps no times for it"
    if sys.platform == "linux"
    else "only Linux says when a request reached the machine"
)


class Server(NamedTuple):
    queue: Queue | None  # what its requests wait for. None for the servers that are built on socketserver
    # The descriptor of a request's connection, from the first two arguments that the application is called with.
    descriptor_of: Callable[[Any, Any], int]


ANY_WSGI = Server(_WORKERS, lambda environ, start_response: UNKNOWN)
ANY_ASGI = Server(queues.LOOP, lambda scope, receive: UNKNOWN)


def descriptor_of(socket: Any) -> int:
    return int(isolation.ask_socket(socket, "fileno"))


def descriptor_of_transport(transport: Any) -> int:
    return descriptor_of(transport.get_extra_info("socket"))


def _descriptor_by_address(request: dict[str, Any]) -> int:
    try:
        host, port = request["client"] if "client" in request else (request["REMOTE_ADDR"], request["REMOTE_PORT"])
        return int(compiled.descriptor_of_peer(host, int(port)))
    except (KeyError, TypeError, ValueError):
        return UNKNOWN


def _descriptor_by_request_line(request: dict[str, Any]) -> int:
    try:
        if "path" in request:
            line = f"{request['method']} {request['path']}".encode()
        else:
            line = f"{request['REQUEST_METHOD']} {request['SCRIPT_NAME']}{request['PATH_INFO']}".encode("latin-1")
    except (KeyError, UnicodeError):
        return UNKNOWN
    return int(compiled.descriptor_of_request(line))


def find_descriptor(server: Server, request: Any, second: Any) -> int:
    """Call untraced. Where a server hides the connection, the client's address or the request's path finds it."""
    try:
        descriptor = server.descriptor_of(request, second)
    except (AttributeError, LookupError, OSError, TypeError, ValueError):
        descriptor = UNKNOWN
    if descriptor != UNKNOWN or request.__class__ is not dict:
        return descriptor
    descriptor = _descriptor_by_address(request)
    return _descriptor_by_request_line(request) if descriptor == UNKNOWN else descriptor


def note(request: Unit, server: Server, descriptor: int) -> None:
    """Call untraced, as soon as the request has begun."""
    moment, since = compiled.arrival(descriptor), queues.serving_since(request.begun)
    if moment:
        queue = server.queue or (_ACCEPTING if threads.identity()[1] == _OWN_THREAD else _ONE_THREAD)
        request.arrived(max(moment, since), queue)
        # Many servers listen before they have loaded the application. No later request is to blame for that wait.
        if moment < since:
            request.arrived(moment, _STARTING)
    elif request.route is not routes.UNRECORDED:
        queues.say_unseen(_WHY_UNSEEN)


@labels.untraced
def watch_library(one_of_its_types: type, *, reads_sockets: bool = False) -> None:
    """Hear of the connections that a compiled library accepts."""
    compiled.watch_library(one_of_its_types, reads_sockets)


class Overflows:
    """A client that finds the listen queue full tries again a second later, and the machine keeps no trace of that."""

    def __init__(self) -> None:
        self._told = False

    def look(self) -> None:
        if compiled.take_overflow() and not self._told:
            self._told = True
            journal.note(
                "backlog",
                "The listen queue was full, so clients that it turned away waited longer than these latencies say. "
                "The server's backlog setting makes it longer.",
            )
