"""Reading a text file with one path or URL on each line."""

import re

from tbprof.traffic.client import Request
from tbprof.traffic.session import Entry, Fault, split_url

_METHOD = re.compile(r"(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)\s+(.*?)(?: HTTP/[0-9.]+)?", re.IGNORECASE)
# An address bar shows a URL without its scheme.
_WITHOUT_SCHEME = re.compile(r"(localhost|[\w.-]+:[0-9]+|\[[0-9a-fA-F:]+\]:[0-9]+)([/?#]|$)")
_TRAILING_COMMENT = re.compile(r"\s#.*")
# Text copied from a web page or a chat brings these along unseen.
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\x1a"))
_QUOTES = ('""', "''", "\u201c\u201d", "\u2018\u2019")
_HEADERS = (("Accept-Encoding", "gzip"),)
_MAX_LINE = 65_536


def parse_url_list(text: str) -> list[Entry]:
    entries = []
    for number, raw in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        if len(raw) > _MAX_LINE:
            raise Fault(f"line {number} is longer than the limit of {_MAX_LINE:,} characters")
        line = _TRAILING_COMMENT.sub("", raw.translate(_INVISIBLE).strip()).strip()
        if line and not line.startswith("#"):
            try:
                entries.append(_entry(line))
            except ValueError as error:
                raise Fault(f"line {number}: {line[:80]!r} is not a path or URL: {error}") from error
    return entries


def _entry(line: str) -> Entry:
    method, url = "GET", line
    if match := _METHOD.fullmatch(line):
        method, url = match[1].upper(), match[2]
    if len(url) > 1 and url[0] + url[-1] in _QUOTES:
        url = url[1:-1]
    if _WITHOUT_SCHEME.match(url):
        url = f"http://{url}"
    if not url.lower().startswith(("/", "http://", "https://")):
        raise ValueError("start it with / or http://, or with # for a comment")
    origin, target = split_url(url)
    return Entry(origin, Request(method, target, _HEADERS))
