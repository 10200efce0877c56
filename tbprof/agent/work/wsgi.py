"""Labels and times a WSGI request, from the call of the application until its body has been sent.

Each function here sets the label itself rather than through a shared helper. yappi keeps one row for each function,
and the report can only splice a frame of ours out of the call graph if that frame has one kind of caller.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextvars import Token
from typing import Any

from tbprof.agent import labels, quiet
from tbprof.agent.work import unit
from tbprof.agent.work.unit import Unit
from tbprof.recording.writer import RAISED

Environ = dict[str, Any]
Application = Callable[[Environ, Callable[..., Any]], Any]

_PROBE_KEY = "HTTP_" + unit.PROBE_HEADER.upper().replace("-", "_")


class _Response:
    """What the server iterates over and closes, in place of the application's body."""

    def __init__(self, request: Unit, start_response: Callable[..., Any]) -> None:
        self.request = request
        self.body: Any = None
        self.headers: Any = ()
        self._start_response = start_response
        self._server_write: Any = None
        self._chunks: Iterator[bytes] | None = None
        self._sending: Token[int] | None = None

    def start_response(self, *args: Any, **keywords: Any) -> Callable[[bytes], Any]:
        try:
            self.request.status = int(args[0][:3])
            self.headers = args[1]
        except (IndexError, TypeError, ValueError):  # the server will complain of it
            pass
        self._server_write = self._start_response(*args, **keywords)
        return self._write

    def _write(self, chunk: bytes) -> Any:
        self.request.count(chunk)
        return self._server_write(chunk)

    def label_sending(self) -> None:
        """Leave the label on while the server writes each chunk to the socket."""
        self._sending = labels.enter(self.request.activity.tag)

    def end(self, flags: int = 0) -> None:
        self.request.finish(flags)
        if self._sending is not None:
            token, self._sending = self._sending, None
            labels.leave(token)

    def __iter__(self) -> _Response:
        return self

    def __next__(self) -> bytes:
        request = self.request
        try:
            outer, token = unit.enter(request), labels.enter(request.activity.tag)
            try:
                if self._chunks is None:
                    self._chunks = quiet.iterate(self.body)
                chunk: bytes = request.activity.visibly(quiet.advance)(self._chunks)
            finally:
                labels.leave(token)
                unit.leave(outer)
        except StopIteration:
            # Not at close(): werkzeug first waits up to 10 ms for the client to hang up.
            self.end()
            raise
        except BaseException:
            self.end(RAISED)
            raise
        request.count(chunk)
        return chunk

    def close(self) -> None:
        self.end()
        if quiet.has_attribute(self.body, "close"):
            token = labels.enter(self.request.activity.tag)
            try:
                self.request.activity.visibly(self.body.close)()
            finally:
                labels.leave(token)


class _SizedResponse(_Response):
    """wsgiref works out Content-Length for a body of length one."""

    def __len__(self) -> int:
        return quiet.length(self.body)


def _sent_as_file(response: _Response, environ: Environ) -> bool:
    """A server only uses sendfile for its own wrapper, so hand that back, and learn of the end from its close()."""
    token = labels.enter(labels.PROFILER)
    try:
        wrapper, body = environ["wsgi.file_wrapper"], response.body
        if not (isinstance(wrapper, type) and isinstance(body, wrapper) and hasattr(body, "__dict__")):
            return False
        close_file = getattr(body, "close", None)
        lengths = [str(value) for name, value in response.headers if name.lower() == "content-length"]
        response.request.size = int(lengths[0]) if lengths and lengths[0].isdecimal() else 0

        def close() -> None:
            response.end()
            if close_file is not None:
                close_file()

        vars(body)["close"] = close
        return True
    finally:
        labels.leave(token)


def serve(application: Application, environ: Environ, start_response: Any, *, in_server: bool = True) -> Any:
    """`in_server` promises that one thread sends the whole body and then closes it."""
    path = quiet.lookup(environ, "SCRIPT_NAME", "") + quiet.lookup(environ, "PATH_INFO", "")
    request = Unit(quiet.lookup(environ, "REQUEST_METHOD", "GET"), path, probe=_PROBE_KEY in environ, latin1=True)
    response = _Response(request, start_response)
    outer, token = unit.enter(request), labels.enter(request.activity.tag)
    try:
        response.body = request.activity.visibly(application)(environ, response.start_response)
    except BaseException:
        request.finish(RAISED)
        raise
    finally:
        labels.leave(token)
        unit.leave(outer)
    as_file = "wsgi.file_wrapper" in environ and _sent_as_file(response, environ)
    if in_server:
        response.label_sending()
    if as_file:
        return response.body
    if quiet.has_attribute(response.body, "__len__"):
        response.__class__ = _SizedResponse
    return response


def serve_once(application: Application, environ: Environ, start_response: Any) -> Any:
    """For middleware, which a hooked server or another layer of itself may be wrapping already."""
    if unit.current() is not None:
        return application(environ, start_response)
    return serve(application, environ, start_response, in_server=False)
