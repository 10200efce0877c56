"""Request headers that come from a file or from `--header`."""

import re
from collections.abc import Sequence

from tbprof.errors import UserError
from tbprof.traffic.client import Headers

TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
# These describe one connection, and each new one sets its own.
CONNECTION_HEADERS = frozenset(
    {"connection", "content-length", "expect", "host", "keep-alive", "proxy-authorization", "proxy-connection"}
    | {"te", "trailer", "transfer-encoding", "upgrade"}
)
_USAGE_ERROR = 2


def add_header(headers: dict[str, str], name: str, value: str) -> None:
    """Add to any earlier value of `name`, which is in lower case. HTTP/2 sends each cookie as a header of its own."""
    separator = "; " if name == "cookie" else ", "
    value = header_value(value)
    headers[name] = headers[name] + separator + value if name in headers else value


def header_value(value: str) -> str:
    """One line, in the Latin-1 spelling that makes http.client send its UTF-8 bytes."""
    return re.sub(r"[\0\r\n]+", " ", value).strip().encode("utf-8", "replace").decode("latin-1")


def parse_headers(texts: Sequence[str]) -> Headers:
    """Read the values of `--header`. They are often secrets, so no message repeats them."""
    headers: dict[str, str] = {}
    for text in texts:
        name, colon, value = text.partition(":")
        name = name.strip().lower()
        if not colon or not TOKEN.fullmatch(name):
            raise UserError('--header takes a name, a colon and a value, as in "Cookie: session=abc".', _USAGE_ERROR)
        if name in CONNECTION_HEADERS - {"host"}:
            raise UserError(f"--header cannot set {name}, which belongs to the connection.", _USAGE_ERROR)
        add_header(headers, name, value)
    return tuple(headers.items())
