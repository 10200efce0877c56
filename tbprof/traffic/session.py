"""A saved session: the requests to replay, and an account of those that are left out."""

import ipaddress
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from tbprof.traffic.address import Address
from tbprof.traffic.client import Headers, Request

_DEFAULT_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443}
_MAX_ORIGINS_NAMED = 5


class Fault(Exception):
    """Something wrong at one place in a session file. The reader adds the file's name."""


class Entry(NamedTuple):
    origin: str  # "host:port" as recorded; empty for a bare path; "data:" and the like for URLs that no server answers
    request: Request
    status: int | None = None  # as recorded, where it was
    is_page: bool = False
    left_out: str | None = None  # why it cannot be replayed, as the end of "skipped 3 entries ..."
    flaw: str | None = None  # how it differs from what was sent, as the end of "sent 3 entries ..."


@dataclass(frozen=True)
class Session:
    entries: list[Entry]
    warnings: list[str]

    def requests_for(self, address: Address) -> list[Request]:
        return [_readdressed(entry, address) for entry in self.entries]


def split_url(url: str) -> tuple[str, str]:
    """Return a URL's origin and its request target. Raises ValueError for a malformed one."""
    if url.startswith("/"):
        return "", _encoded(url.partition("#")[0])
    parts = urlsplit(url)
    if parts.scheme and parts.scheme not in _DEFAULT_PORTS:
        return f"{parts.scheme}:", "/"
    if not parts.scheme or not parts.hostname:
        raise ValueError("it starts with neither / nor http://HOST")
    host = "localhost" if _is_this_machine(parts.hostname) else parts.hostname
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return f"{host}:{parts.port or _DEFAULT_PORTS[parts.scheme]}", _encoded(target)


def make_session(entries: Sequence[Entry], headers: Headers = ()) -> Session:
    """Keep the entries that were meant for the server. `headers` replace any recorded ones of their names."""
    home = _server_origin(entries)
    foreign = Counter(entry.origin for entry in entries if entry.origin not in ("", home))
    own = [entry for entry in entries if entry.origin in ("", home)]
    kept = [_with_headers(entry, headers) for entry in own if entry.left_out is None]

    warnings = []
    if foreign:
        names = [f"{origin} ({count:,})" for origin, count in foreign.most_common(_MAX_ORIGINS_NAMED)]
        if len(foreign) > len(names):
            names.append(f"{len(foreign) - len(names):,} more")
        other = f"origins other than {home}" if home else "other origins"
        warnings.append(f"skipped {_entries(foreign.total())} for {other}: {', '.join(names)}")
    reasons = Counter(entry.left_out for entry in own if entry.left_out)
    warnings += [f"skipped {_entries(count)} {reason}" for reason, count in reasons.items()]
    for flaw, count in Counter(entry.flaw for entry in kept if entry.flaw).items():
        first = next(number for number, entry in enumerate(kept, 1) if entry.flaw == flaw)
        warnings.append(f"sent {_entries(count)} {flaw} ({'first: ' if count > 1 else ''}request {first})")
    if not kept:
        raise Fault("; ".join(["it has no requests to replay", *warnings]))
    return Session(kept, warnings)


def _with_headers(entry: Entry, headers: Headers) -> Entry:
    merged = {name.lower(): value for name, value in (*entry.request.headers, *headers)}
    return entry._replace(request=entry.request._replace(headers=tuple(merged.items())))


def _server_origin(entries: Sequence[Entry]) -> str:
    """Which origin in the session was the server. Its port is no guide, as the launched server usually has another."""
    counts = Counter(entry.origin for entry in entries if entry.origin and not entry.origin.endswith(":"))
    local = {origin for origin in counts if origin.startswith("localhost:")}
    pages = {entry.origin for entry in entries if entry.is_page}
    if not local and any(not entry.origin for entry in entries):
        return ""
    return max(counts, key=lambda origin: (origin in local, origin in pages, counts[origin]), default="")


def _readdressed(entry: Entry, address: Address) -> Request:
    request, prefix = entry.request, quote(address.prefix)
    has_prefix = request.path == prefix or request.path.startswith(f"{prefix}/")
    root = address._replace(prefix="").url.rstrip("/")

    def moved(name: str, value: str) -> str:
        # Servers compare these two with Host to refuse cross-site requests.
        if name.lower() not in ("origin", "referer"):
            return value
        try:
            origin, target = split_url(value)
        except ValueError:
            return value
        if origin != entry.origin:
            return value
        return root if name.lower() == "origin" else root + target

    return request._replace(
        target=request.target if has_prefix else prefix + request.target,
        headers=tuple((name, moved(name, value)) for name, value in request.headers),
    )


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


def _encoded(target: str) -> str:
    """Percent-encode what a request line cannot hold, and leave the rest as it was recorded."""
    return quote(target, safe="!#$%&'()*+,/:;=?@[\\]^`{|}", errors="replace")


def _entries(count: int) -> str:
    return "1 entry" if count == 1 else f"{count:,} entries"
