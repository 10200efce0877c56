"""Getting a request's body back from a HAR file. Each writer keeps it in its own way, and some lose part of it."""

import base64
import contextlib
import gzip
import zlib
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

from tbprof.traffic.client import FormField, encode_multipart
from tbprof.traffic.har_fields import checked, content_length, optional, text_of
from tbprof.traffic.headers import header_value
from tbprof.traffic.session import Fault

# Each of these completes a warning that begins "sent 3 entries".
_LOST = "without a body, which the browser did not save"
_CUT = "with only the first 1 MiB of the body, which is all that Firefox saves"
_SHORT = "with a body shorter than its Content-Length, as the browser did not save all of it, such as an uploaded file"
_CHANGED = "with a body that does not match its Content-Length, as it was changed when it was saved as text"
_UNCOMPRESSED = "uncompressed, as the body was saved decoded and tbprof cannot compress it as it was"
_FIREFOX_LIMIT = 1 << 20
_SAVE_AS_UTF8 = ("webinspector", "playwright")  # the first is Chrome


class HarFile(NamedTuple):
    writer: str  # in lower case
    folder: Path


class Body(NamedTuple):
    data: bytes | None
    flaw: str | None = None


def read_body(request: dict[str, Any], headers: dict[str, str], har: HarFile, place: str) -> Body:
    """Makes the Content-Type and Content-Encoding in `headers` fit the body."""
    post = optional(request, "postData", dict, place)
    place += ".postData"
    if content_type := headers.get("content-type") or header_value(optional(post, "mimeType", str, place)):
        headers["content-type"] = content_type
    length, text = content_length(request), optional(post, "text", str, place)
    if name := optional(post, "_file", str, place):
        return _measured(_attached(har.folder, name, f"{place}._file"), length)
    if text and post.get("encoding") == "base64":
        try:
            return _measured(base64.b64decode("".join(text.split()), validate=True), length)
        except ValueError as error:
            raise Fault(f"{place}.text: not valid base64") from error
    if text:
        if _is_multipart(content_type) and "boundary=" not in content_type.lower() and text.startswith("--"):
            headers["content-type"] += header_value(f"; boundary={text.splitlines()[0][2:]}")
        return _from_text(text, headers, length, har.writer)
    if params := optional(post, "params", list, place):
        return _from_fields([_field(raw, f"{place}.params[{index}]") for index, raw in enumerate(params)], headers)
    size = request.get("bodySize") if length is None and request.get("method", "GET") != "GET" else length
    return Body(None, _LOST if isinstance(size, int) and size > 0 else None)


def _measured(data: bytes, length: int | None) -> Body:
    if length is None or len(data) == length:
        return Body(data)
    return Body(data, _SHORT if len(data) < length else _CHANGED)


def _attached(folder: Path, name: str, place: str) -> bytes:
    """Playwright can keep a body in a file of its own."""
    try:
        path = (folder / name).resolve()
        # A HAR file from elsewhere must not make tbprof send whatever file it likes.
        if not path.is_relative_to(folder.resolve()) or not path.is_file():
            raise Fault(f"{place}: the body is in {name[:80]!r}, which is not a file in the HAR file's folder")
        return path.read_bytes()
    except (OSError, ValueError, RuntimeError) as error:
        raise Fault(f"{place}: cannot read {name[:80]!r} ({error})") from error


def _from_text(text: str, headers: dict[str, str], length: int | None, writer: str) -> Body:
    spellings = _spellings(text, headers.get("content-type", ""), writer)
    is_spoiled = "\N{REPLACEMENT CHARACTER}" in text
    compression = headers.get("content-encoding", "identity").lower()
    if compression != "identity" and writer == "mitmproxy":
        return _compressed_again(spellings[0], compression, headers)
    for data in spellings:
        if length in (None, len(data)):
            return Body(data)
    if writer == "firefox" and len(text) == _FIREFOX_LIMIT:
        return Body(spellings[0], _CUT)
    if compression != "identity" and not is_spoiled and text[0] != "\x1f":
        return _compressed_again(spellings[0], compression, headers)
    return Body(spellings[0], _CHANGED) if is_spoiled else _measured(spellings[0], length)


def _spellings(text: str, content_type: str, writer: str) -> list[bytes]:
    """The bytes that a writer may have saved as `text`, the likeliest first."""
    from werkzeug.http import parse_options_header

    charset = parse_options_header(content_type)[1].get("charset")
    # Firefox saves binary bodies as Latin-1, and so does mitmproxy if the content type names no encoding. Latin-1 is
    # not tried for the other writers, where it could match the recorded length by chance.
    codecs = ["utf-8", charset or "utf-8", *["latin-1"] * (writer not in _SAVE_AS_UTF8)]
    if writer == "mitmproxy":
        codecs.insert(0, charset or ("utf-8" if "json" in content_type else "latin-1"))
    spellings = []
    for codec in dict.fromkeys(codecs):
        with contextlib.suppress(LookupError, ValueError):
            spellings.append(text.encode(codec, "surrogateescape"))
    return spellings or [text.encode("utf-8", "replace")]


def _compressed_again(data: bytes, compression: str, headers: dict[str, str]) -> Body:
    if compression == "gzip":
        return Body(gzip.compress(data, mtime=0))
    if compression == "deflate":
        return Body(zlib.compress(data))
    del headers["content-encoding"]
    return Body(data, _UNCOMPRESSED)


def _from_fields(fields: list[FormField], headers: dict[str, str]) -> Body:
    """Encode a form from its fields. The result need not have the recorded length."""
    if _is_multipart(headers.setdefault("content-type", "application/x-www-form-urlencoded")):
        headers["content-type"], data = encode_multipart(fields)
        lost_a_file = any(field.filename and field.value in ("", "(binary)") for field in fields)
        return Body(data, _SHORT if lost_a_file else None)
    return Body(urlencode([(field.name, field.value) for field in fields], errors="replace").encode())


def _is_multipart(content_type: str) -> bool:
    return content_type.lower().startswith("multipart/form-data")


def _field(raw: object, place: str) -> FormField:
    param = checked(raw, dict, place)
    name = checked(param.get("name"), str, f"{place}.name")
    filename = optional(param, "fileName", str, place)
    content_type = header_value(optional(param, "contentType", str, place))
    return FormField(_part_name(name), text_of(param.get("value")), _part_name(filename) or None, content_type or None)


def _part_name(name: str) -> str:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot."""
    return name.encode("utf-8", "replace").decode()
