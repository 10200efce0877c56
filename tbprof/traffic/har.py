"""Reading HAR, the JSON that a browser's network panel saves."""

import base64
import json
import re
from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import urlencode

from tbprof.traffic.client import FormField, Request, encode_multipart
from tbprof.traffic.headers import CONNECTION_HEADERS, TOKEN, add_header, header_value
from tbprof.traffic.session import Entry, Fault, split_url

_T = TypeVar("_T")

_TYPE_NAMES: dict[type, str] = {dict: "an object", list: "a list", str: "a string"}


def parse_har(text: str) -> list[Entry]:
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
    entries = [_entry(raw, f"log.entries[{index}]") for index, raw in enumerate(log["entries"])]
    return [entries[index] for index in _order_sent(log["entries"])]


def _order_sent(entries: list[dict[str, Any]]) -> list[int]:
    """Browsers may save entries in the order that the panel was sorted in."""
    try:
        times = [datetime.fromisoformat(entry["startedDateTime"].replace("Z", "+00:00")) for entry in entries]
        return sorted(range(len(entries)), key=times.__getitem__)
    except (AttributeError, KeyError, TypeError, ValueError):
        return list(range(len(entries)))


def _entry(raw: object, place: str) -> Entry:
    entry = _checked(raw, dict, place)
    request = _checked(entry.get("request"), dict, f"{place}.request")
    response = _optional(entry, "response", dict, place)
    status = _status(response.get("status"), f"{place}.response.status")
    content = _optional(response, "content", dict, f"{place}.response")
    media_type = _optional(content, "mimeType", str, f"{place}.response.content").lower()

    place += ".request"
    url = _checked(request.get("url"), str, f"{place}.url").strip()
    try:
        origin, target = split_url(url)
    except ValueError as error:
        raise Fault(f"{place}.url: {url[:80]!r} is not a URL: {error}") from error
    method = _optional(request, "method", str, place).strip().upper() or "GET"
    if not TOKEN.fullmatch(method):
        raise Fault(f"{place}.method: {method[:80]!r} is not an HTTP method")
    headers = _headers(request, place)
    content_type, body = _body(_optional(request, "postData", dict, place), headers, f"{place}.postData")
    if content_type:
        headers["content-type"] = header_value(content_type)

    left_out = None
    if url.lower().startswith(("ws:", "wss:")) or status == 101 or media_type.startswith("text/event-stream"):
        left_out = "for WebSockets and event streams, which never end"
    elif entry.get("_fromCache") or entry.get("_fetchType") in ("Memory Cache", "Disk Cache"):
        left_out = "that the browser took from its cache"
    body_size = request.get("bodySize")
    return Entry(
        origin,
        Request(method, target, tuple(headers.items()), body),
        status,
        is_page=status == 200 and media_type.startswith("text/html"),
        left_out=left_out,
        body_lost=body is None and method != "GET" and isinstance(body_size, int) and body_size > 0,
    )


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
    for index, raw in enumerate(_optional(request, "headers", list, place)):
        here = f"{place}.headers[{index}]"
        header = _checked(raw, dict, here)
        name = _checked(header.get("name"), str, f"{here}.name").strip().lower()
        if name.startswith(":") or name in CONNECTION_HEADERS:
            continue
        if not TOKEN.fullmatch(name):
            raise Fault(f"{here}.name: {name[:80]!r} is not a header name")
        add_header(headers, name, _text(header.get("value")))
    return headers


def _body(post: dict[str, Any], headers: dict[str, str], place: str) -> tuple[str, bytes | None]:
    """Return the Content-Type and the body. Browsers save the text, or the fields of a form, or both."""
    content_type = headers.get("content-type") or _optional(post, "mimeType", str, place)
    is_multipart = content_type.lower().startswith("multipart/form-data")
    text = _optional(post, "text", str, place)
    if text and post.get("encoding") == "base64":
        try:
            return content_type, base64.b64decode("".join(text.split()), validate=True)
        except ValueError as error:
            raise Fault(f"{place}.text: not valid base64") from error
    if text:
        if is_multipart and "boundary=" not in content_type.lower() and text.startswith("--"):
            content_type += f"; boundary={text.splitlines()[0][2:]}"
        return content_type, text.encode("utf-8", "replace")

    params = _optional(post, "params", list, place)
    fields = [_field(raw, f"{place}.params[{index}]") for index, raw in enumerate(params)]
    if not fields:
        return content_type, None
    if is_multipart:
        return encode_multipart(fields)
    form = urlencode([(field.name, field.value) for field in fields], errors="replace")
    return content_type or "application/x-www-form-urlencoded", form.encode()


def _field(raw: object, place: str) -> FormField:
    param = _checked(raw, dict, place)
    name = _checked(param.get("name"), str, f"{place}.name")
    filename = _optional(param, "fileName", str, place)
    content_type = header_value(_optional(param, "contentType", str, place))
    return FormField(_part_name(name), _text(param.get("value")), _part_name(filename) or None, content_type or None)


def _part_name(name: str) -> str:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot."""
    return name.encode("utf-8", "replace").decode()


def _text(value: object) -> str:
    return "" if value is None else str(value)


def _checked(value: object, kind: type[_T], place: str) -> _T:
    if not isinstance(value, kind):
        raise Fault(f"{place} is missing" if value is None else f"{place} should be {_TYPE_NAMES[kind]}")
    return value


def _optional(parent: dict[str, Any], key: str, kind: type[_T], place: str) -> _T:
    value = parent.get(key)
    return kind() if value is None else _checked(value, kind, f"{place}.{key}")
