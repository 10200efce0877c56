"""Sending one request to the launched server.

`http.client` connects only where it is told to: it reads no proxy settings and follows no redirects.
"""

import gzip
import http.client
import json
import time
import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

from tbprof.errors import UserError
from tbprof.traffic.address import Address

# Generous, as a heavy request under the cpu clock takes ten times as long as it would unprofiled.
TIMEOUT_SECONDS = 300

Headers = tuple[tuple[str, str], ...]


class Request(NamedTuple):
    method: str
    target: str  # percent-encoded path and query, from the server's root: any path prefix is included
    headers: Headers = ()
    body: bytes | None = None

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]


class Response(NamedTuple):
    status: int
    body: bytes  # as sent, so possibly compressed
    encoding: str
    elapsed: int  # nanoseconds from connecting to the last byte
    location: str = ""  # where a redirect leads

    def content(self) -> bytes:
        """The body without its compression, whose header would make equal bodies differ by a timestamp."""
        try:
            if self.encoding == "gzip":
                return gzip.decompress(self.body)
            if self.encoding == "deflate":
                return zlib.decompress(self.body)
        except (OSError, EOFError, zlib.error):
            pass
        return self.body

    def json(self) -> Any:
        """The parsed body of a successful JSON response, or None."""
        try:
            return json.loads(self.content()) if self.status == 200 else None
        except (ValueError, RecursionError):
            return None


class NoAnswer(UserError):
    """The request got no complete HTTP response."""

    def __init__(self, address: Address, request: Request, cause: Exception) -> None:
        reason = getattr(cause, "strerror", None) or str(cause) or type(cause).__name__
        super().__init__(f"the server at {address.url} did not answer {request.method} {request.path}: {reason}")
        self.refused = isinstance(cause, ConnectionRefusedError)


def send(address: Address, request: Request) -> Response:
    connection = http.client.HTTPConnection(address.host, address.port, timeout=TIMEOUT_SECONDS)
    started = time.perf_counter_ns()
    try:
        connection.request(request.method, request.target, request.body, dict(request.headers))
        response = connection.getresponse()
        body = response.read()
        elapsed = time.perf_counter_ns() - started
    except (OSError, http.client.HTTPException) as error:
        raise NoAnswer(address, request, error) from error
    finally:
        connection.close()
    encoding = response.getheader("Content-Encoding", "").lower()
    return Response(response.status, body, encoding, elapsed, response.getheader("Location", ""))


class FormField(NamedTuple):
    name: str
    value: str
    filename: str | None = None
    content_type: str | None = None


def encode_multipart(fields: Iterable[FormField]) -> tuple[str, bytes]:
    """Return the Content-Type and the body of a form, the same for the same fields."""
    from werkzeug.datastructures import Headers as PartHeaders
    from werkzeug.sansio import multipart

    boundary = "----tbprofFormBoundary7MA4YWxkTrZu0gW"
    encoder = multipart.MultipartEncoder(boundary.encode())
    events: list[multipart.Event] = []
    for field in fields:
        headers = PartHeaders({"Content-Type": field.content_type} if field.content_type else {})
        if field.filename is None:
            events.append(multipart.Field(field.name, headers))
        else:
            events.append(multipart.File(field.name, field.filename, headers))
        events.append(multipart.Data(field.value.encode("utf-8", "replace"), more_data=False))
    encoder.send_event(multipart.Preamble(b""))
    body = b"".join(encoder.send_event(event) for event in [*events, multipart.Epilogue(b"")])
    return f"multipart/form-data; boundary={boundary}", body.removeprefix(b"\r\n")
