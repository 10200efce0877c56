"""Reading HAR, the JSON that a browser's network panel saves."""

import json
import re
from datetime import datetime
from pathlib import Path
from typing import Any

from tbprof.traffic.client import Request
from tbprof.traffic.har_body import HarFile, read_body
from tbprof.traffic.har_fields import checked, content_length, optional, text_of
from tbprof.traffic.headers import CONNECTION_HEADERS, TOKEN, add_header
from tbprof.traffic.session import Entry, Fault, split_url


def parse_har(text: str, folder: Path) -> list[Entry]:
    """`folder` is where the file is."""
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        is_cut = error.msg.startswith("Unterminated") or error.pos >= len(text.rstrip())
        hint = "; the file seems to be cut short, so save it again" if is_cut else ""
        reason = error.msg.removesuffix(" at").removesuffix(" starting")
        raise Fault(f"line {error.lineno}, column {error.colno}: not valid JSON ({reason}){hint}") from error
    except RecursionError as error:
        raise Fault("its JSON is nested far deeper than any HAR") from error
    except ValueError as error:
        raise Fault(f"not valid JSON ({error})") from error
    log = document.get("log") if isinstance(document, dict) else None
    if not isinstance(log, dict) or not isinstance(log.get("entries"), list):
        raise Fault("it is JSON but not HAR: there is no log.entries list")
    creator = log.get("creator")
    har = HarFile(text_of(creator.get("name")).lower() if isinstance(creator, dict) else "", folder)
    entries = [_entry(raw, har, f"log.entries[{index}]") for index, raw in enumerate(log["entries"])]
    return [entries[index] for index in _order_sent(log["entries"])]


def _order_sent(entries: list[dict[str, Any]]) -> list[int]:
    """Browsers may save entries in the order that the panel was sorted in."""
    try:
        times = [datetime.fromisoformat(entry["startedDateTime"].replace("Z", "+00:00")) for entry in entries]
        return sorted(range(len(entries)), key=times.__getitem__)
    except (AttributeError, KeyError, TypeError, ValueError):
        return list(range(len(entries)))


def _entry(raw: object, har: HarFile, place: str) -> Entry:
    entry = checked(raw, dict, place)
    request = checked(entry.get("request"), dict, f"{place}.request")
    response = optional(entry, "response", dict, place)
    status = _status(response.get("status"), f"{place}.response.status")
    content = optional(response, "content", dict, f"{place}.response")
    media_type = optional(content, "mimeType", str, f"{place}.response.content").lower()

    place += ".request"
    url = checked(request.get("url"), str, f"{place}.url").strip()
    try:
        origin, target = split_url(url)
    except ValueError as error:
        raise Fault(f"{place}.url: {url[:80]!r} is not a URL: {error}") from error
    method = optional(request, "method", str, place).strip().upper() or "GET"
    if not TOKEN.fullmatch(method):
        raise Fault(f"{place}.method: {method[:80]!r} is not an HTTP method")
    headers = _headers(request, place)
    body = read_body(request, headers, har, place)

    left_out = None
    if url.lower().startswith(("ws:", "wss:")) or status == 101 or media_type.startswith("text/event-stream"):
        left_out = "for WebSockets and event streams, which never end"
    elif method in ("GET", "HEAD") and _is_from_cache(entry, response, content, har):
        left_out = "that the browser took from its cache"
    return Entry(
        origin,
        Request(method, target, tuple(headers.items()), body.data),
        status,
        is_page=status == 200 and media_type.startswith("text/html"),
        left_out=left_out,
        flaw=body.flaw,
    )


def _is_from_cache(entry: dict[str, Any], response: dict[str, Any], content: dict[str, Any], har: HarFile) -> bool:
    if har.writer != "firefox":
        return bool(entry.get("_fromCache")) or entry.get("_fetchType") in ("Memory Cache", "Disk Cache")
    # Firefox does not mark cache hits. Its bodySize includes the headers that came over the network, so a hit has no
    # more than the body's size, and takes no time. Both must hold, as a quick answer is also rounded to 0 ms.
    no_headers_came = response.get("bodySize", 0) in (-1, 0, content.get("size"), content_length(response))
    was_answered = response.get("status") not in (None, 0, 304)
    return was_answered and no_headers_came and entry.get("time") == 0 and not entry.get("serverIPAddress")


def _status(recorded: object, place: str) -> int | None:
    """A request that was cancelled or blocked has 0 or -1, and then any answer will do."""
    if recorded is None or recorded == "":
        return None
    if not re.fullmatch(r"-?[0-9]{1,3}(\.0)?", str(recorded).strip()):
        raise Fault(f"{place}: {str(recorded)[:80]!r} is not an HTTP status")
    status = int(float(str(recorded)))
    return status if status >= 100 else None


def _headers(request: dict[str, Any], place: str) -> dict[str, str]:
    headers: dict[str, str] = {}
    for index, raw in enumerate(optional(request, "headers", list, place)):
        here = f"{place}.headers[{index}]"
        header = checked(raw, dict, here)
        name = checked(header.get("name"), str, f"{here}.name").strip().lower()
        if name.startswith(":") or name in CONNECTION_HEADERS:
            continue
        if not TOKEN.fullmatch(name):
            raise Fault(f"{here}.name: {name[:80]!r} is not a header name")
        add_header(headers, name, text_of(header.get("value")))
    return headers
