"""A WSGI request as a unit, from the call of the application until its body has been sent.

The application is given only an `_Exchange`, which never refers to the body. So no cycle of ours keeps a body alive.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from tbprof.agent import journal, labels, quiet
from tbprof.agent.patching import replaces
from tbprof.agent.work import arrivals, files, http, path_words, unit, urls
from tbprof.agent.work.arrivals import ANY_WSGI, Server
from tbprof.agent.work.unit import Unit
from tbprof.recording.writer import LONG_LIVED

Environ = dict[str, Any]
Application = Callable[[Environ, Callable[..., Any]], Any]

_PROBE_KEY = "HTTP_" + http.PROBE_HEADER.upper().replace("-", "_")
_NO_MORE = object()
_advance = quiet.advance


class _Exchange(http.Exchange):
    """Stands between the application and the server's `start_response`."""

    __slots__ = ("_server_write", "_start_response", "entry", "headers", "run")

    def __init__(self, request: Unit, start_response: Callable[..., Any]) -> None:
        http.Exchange.__init__(self, request)
        self.headers: Any = ()
        self.entry: unit.Entry | None = None  # set while the label stays on, also for the server's writes to the socket
        self.run: Callable[..., Any] | None = request.run  # how to call the program, unless a plain call will do
        self._start_response = start_response

    def start_response(self, *args: Any, **keywords: Any) -> Callable[[bytes], Any]:
        try:
            self.headers = args[1]
            self.start(args[0][:3], args[1])
        except (IndexError, TypeError):  # the server will complain of it
            pass
        self._server_write = self._start_response(*args, **keywords)
        return self._write

    def _write(self, chunk: bytes) -> Any:
        self.count(chunk)
        return self._server_write(chunk)

    @labels.untraced_method
    def end(self, flags: int = 0) -> None:
        if self.open:
            http.Exchange.end(self, flags)
            if self.entry is not None:
                self.run = self.request.run
                unit.leave(self.entry)


class _LooseExchange(_Exchange):
    """For a caller that may be no server at all, and may drop the body without closing it."""

    __slots__ = ()

    def __del__(self) -> None:
        self.end()


class _Body:
    """What the server walks and closes, in place of the application's body. All else about it is the body's own."""

    __slots__ = ("_body", "_exchange", "_walked")

    def __init__(self, exchange: _Exchange, body: Any) -> None:
        self._exchange = exchange
        self._body = body
        self._walked = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._body, name)

    def __iter__(self) -> Iterator[bytes]:
        if self._walked:  # gevent and eventlet walk a list twice, once for its length
            return quiet.iterate(self._body)  # type: ignore[no-any-return]
        self._walked = True
        return _Chunks(self._exchange, self._body)

    def close(self) -> None:
        if self._exchange.open:
            self._exchange.end()
        if quiet.has_attribute(self._body, "close"):
            self._exchange.request.run(self._body.close)


class _SizedBody(_Body):
    """Servers work out Content-Length for a body that has a length."""

    __slots__ = ()

    def __len__(self) -> int:
        return quiet.length(self._body)

    def __getitem__(self, index: Any) -> Any:
        return self._body[index]


class _Chunks(_Body):
    """A body that is its own iterator, or one walk over a body that is not."""

    __slots__ = ("_iterator",)

    def __iter__(self) -> Iterator[bytes]:
        return self

    def __next__(self) -> bytes:
        run = self._exchange.run
        try:
            if not self._walked:
                self._iterator = run(quiet.iterate, self._body) if run else quiet.iterate(self._body)
                self._walked = True
            chunk: bytes = run(_advance, self._iterator, _NO_MORE) if run else _advance(self._iterator, _NO_MORE)
        except BaseException as error:
            self._exchange.end(unit.outcome(error))
            raise
        if chunk is _NO_MORE:
            # Not at close(): werkzeug first waits up to 10 ms for the client to hang up.
            self._exchange.end()
            raise StopIteration
        self._exchange.count(chunk)
        return chunk


def _count_file(exchange: _Exchange, wrapper: Any) -> None:
    for name, value in exchange.headers:
        if isinstance(name, str) and name.lower() == "content-length" and isinstance(value, str) and value.isdecimal():
            exchange.add(int(value))
            return
    attribute = "filelike" if hasattr(wrapper, "filelike") else "file"
    file = getattr(wrapper, attribute, None)
    if (size := files.bytes_left(file)) is not None:
        exchange.add(size)
    elif attribute in getattr(wrapper, "__dict__", ()):
        setattr(wrapper, attribute, files.Counted(file, exchange.count))


def _watch_file(exchange: _Exchange, wrapper: Any) -> None:
    """A server only uses sendfile for its own wrapper, so it gets that back, and its close() tells of the end."""
    token = labels.enter(labels.PROFILER)
    try:
        _count_file(exchange, wrapper)
        close_file = getattr(wrapper, "close", None)
    finally:
        labels.leave(token)

    def close() -> None:
        nonlocal close_file
        exchange.end()
        # Let go of it: as a method of the wrapper, kept by the wrapper, it would keep the file from being freed.
        closing, close_file = close_file, None
        if closing is not None:
            closing()

    try:
        wrapper.close = close
    except AttributeError:  # one written in C
        exchange.end()


@labels.untraced
def _begin(
    application: Application, environ: Environ, start_response: Any, in_server: bool, server: Server
) -> _Exchange:
    path = quiet.lookup(environ, "SCRIPT_NAME", "") + quiet.lookup(environ, "PATH_INFO", "")
    method = quiet.lookup(environ, "REQUEST_METHOD", "GET")
    request = http.begin(method, path, _PROBE_KEY in environ, latin1=True, application=application)
    arrivals.note(request, server, arrivals.find_descriptor(server, environ, start_response))
    if urls.wanted:
        query = quiet.lookup(environ, "QUERY_STRING", "")
        urls.note_parts(request, path.encode("latin-1", "replace"), query.encode("latin-1", "replace"))
    if "HTTP_SEC_WEBSOCKET_KEY" in environ:  # WSGI knows no messages: the request lasts as long as the socket
        request.flags |= LONG_LIVED
    if not in_server:
        return _LooseExchange(request, start_response)
    exchange = _Exchange(request, start_response)
    exchange.entry = request.enter()
    if not labels.name_frames:
        exchange.run = None
    return exchange


def serve(
    application: Application, environ: Environ, start_response: Any, in_server: bool = True, server: Server = ANY_WSGI
) -> Any:
    """`in_server` promises that this thread sends the whole body and then closes it, and takes any iterable for it."""
    if not journal.is_open:  # a server may keep its wrapper when the session stops
        return application(environ, start_response)
    exchange = _begin(application, environ, start_response, in_server, server)
    try:
        if exchange.run is None:
            body = application(environ, exchange.start_response)
        else:
            body = exchange.run(application, environ, exchange.start_response)
    except BaseException as error:
        exchange.end(unit.outcome(error))
        raise
    return _watched(exchange, body, environ, in_server)


@labels.untraced
def _watched(exchange: _Exchange, body: Any, environ: Environ, in_server: bool) -> Any:
    file_wrapper = quiet.lookup(environ, "wsgi.file_wrapper")
    if quiet.is_instance(file_wrapper, type) and quiet.is_instance(body, file_wrapper):
        _watch_file(exchange, body)
    elif body.__class__ in (list, tuple) and not in_server:  # some servers send these in another way
        for chunk in body:
            exchange.count(chunk)
        exchange.end()
    elif quiet.has_attribute(body, "__len__"):
        return _SizedBody(exchange, body)
    elif quiet.has_attribute(body, "__next__"):
        return _Chunks(exchange, body)
    elif quiet.has_attribute(body, "__iter__") or quiet.has_attribute(body, "__getitem__"):
        return _Body(exchange, body)
    else:  # a mistake, or a server's own sign that the answer has been sent
        exchange.end()
    return body


def serve_once(application: Application, environ: Environ, start_response: Any) -> Any:
    """For middleware, which a hooked server or another layer of itself may be wrapping already."""
    if unit.current() is not None:
        return application(environ, start_response)
    return serve(application, environ, start_response, False)


def hook_application(owner: type[Any]) -> None:
    """Make units of the requests to a framework's application class, for when no hooked server has."""
    original = owner.__call__
    path_words.add_framework(owner)

    @replaces(owner, "__call__")
    def call(self: Any, /, *request: Any, **keywords: Any) -> Any:
        if http.reach_framework() or keywords:  # a server passes no keywords
            return original(self, *request, **keywords)
        environ, start_response = request
        return serve(original.__get__(self), environ, start_response, False)
