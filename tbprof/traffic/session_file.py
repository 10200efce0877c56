"""Opening a session file, whichever of the two formats it has."""

import json
from collections.abc import Sequence
from pathlib import Path

from tbprof.errors import UserError
from tbprof.traffic.har import parse_har
from tbprof.traffic.headers import parse_headers
from tbprof.traffic.session import Fault, Session, make_session
from tbprof.traffic.url_list import parse_url_list

# Browsers save every response body too, so an hour of TensorBoard can reach hundreds of megabytes.
MAX_HAR_BYTES = 1_000_000_000
MAX_LIST_LINES = 1_000_000

_CHUNK_BYTES = 1 << 20
_SAVE_AS_UTF8 = "give a HAR file or a list of paths, and save it as UTF-8"


def read_session(path: Path, headers: Sequence[str] = ()) -> Session:
    """Read a HAR file or a list of paths, and give each request `headers`, as --header spells them.

    Raises UserError, naming the place of any fault.
    """
    given = parse_headers(headers)
    try:
        text = _decode(_read(path))
        if text.lstrip()[:1] in ("{", "[") and not text.lstrip().startswith("[::"):
            entries = parse_har(text, path.parent)
        elif text.count("\n") > MAX_LIST_LINES:
            raise Fault(f"it has more than the limit of {MAX_LIST_LINES:,} lines; shorten it and use --repeat")
        else:
            entries = parse_url_list(text)
        return make_session(entries, given)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    except Fault as fault:
        raise UserError(f"cannot replay {path}: {fault}") from fault


def _read(path: Path) -> bytearray:
    too_large = Fault(
        f"it is larger than the limit of {MAX_HAR_BYTES // 1_000_000:,} MB; save a shorter session and use --repeat"
    )
    if path.stat().st_size > MAX_HAR_BYTES:
        raise too_large
    data = bytearray()
    with path.open("rb") as file:
        # A pipe has no size to check beforehand.
        while chunk := file.read(_CHUNK_BYTES):
            data += chunk
            if len(data) > MAX_HAR_BYTES:
                raise too_large
    return data


def _decode(data: bytearray) -> str:
    if data.startswith((b"\x1f\x8b", b"PK\x03\x04")):
        raise Fault("it is compressed; unpack it first")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Fault(f"line {line} is not {error.encoding.upper()} text; {_SAVE_AS_UTF8}") from error
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise Fault(f"line {line} holds binary data; {_SAVE_AS_UTF8}")
    return text
