"""Turns a request's method and path into a name that holds none of the client's text."""

from __future__ import annotations

import re
from collections.abc import Container

MAX_PATH = 200
VALUE = "<id>"
NO_ROUTE = "(no route)"  # requests that a framework matched to none of its patterns
BEFORE_ROUTING = "(before routing)"  # early work on a path that led to several routes
OTHER = "(other)"  # units past the limit on names

_METHOD = re.compile(
    "GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|TRACE|CONNECT|QUERY|WS"
    "|PROPFIND|PROPPATCH|MKCOL|COPY|MOVE|LOCK|UNLOCK|REPORT|SEARCH|PURGE"
)
_ASKED_BY_BROWSERS = ("", "...", VALUE, "favicon.ico", "robots.txt", "index.html", ".well-known")
_FILE_TYPE = re.compile(r"\.(html?|css|m?js|map|json|xml|txt|csv|pdf|png|jpe?g|gif|svg|webp|ico|woff2?|ttf|wasm)\Z")
_ID = re.compile(
    r"""[-+]?\d[\d.,:_-]*                       # a number, a date or a version
      | (?=.*\d)[0-9a-fA-F]{8,}                 # a hash or an object id
      | [0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}
      | (?=(.*?\d){3})[\w=-]{20,}               # a token
    """,
    re.VERBOSE,
)
_before_ids: set[str] = set()


def fold_after(segment: str) -> None:
    """Take whatever follows `segment` for an id, however it looks."""
    _before_ids.add(segment)


def known_method(method: str) -> str:
    """A client can send any word as the method."""
    return method if _METHOD.fullmatch(method) else "OTHER"


def fold_ids(path: str) -> str:
    """Replace the segments that are plainly ids. The result groups requests, but is not safe to store."""
    if len(path) > MAX_PATH:
        return fold_ids(path[:MAX_PATH].rpartition("/")[0]).rstrip("/") + "/..."
    segments = path.split("/")
    folded = [
        VALUE if segment and (previous in _before_ids or _ID.fullmatch(segment)) else segment
        for previous, segment in zip(["", *segments], segments, strict=False)
    ]
    return "/".join(folded) or "/"


def _masked(segment: str) -> str:
    file_type = _FILE_TYPE.search(segment)
    return VALUE + (file_type[0] if file_type else "")


def mask_path(path: str, names: Container[str]) -> str:
    """Keep the segments that are among `names`, and replace all others."""
    segments = fold_ids(path).split("/")
    return "/".join(each if each in _ASKED_BY_BROWSERS or each in names else _masked(each) for each in segments)


def mask_requests_in(text: str, names: Container[str] = ()) -> str:
    """For a message that quotes requests, each as its method and its path."""
    return re.sub(r"(?<=[A-Z] )/\S*[^\s:)]", lambda path: mask_path(path[0], names), text)
