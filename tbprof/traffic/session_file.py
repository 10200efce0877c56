"""Opening a session file, whichever of the two formats and whichever encoding it has."""

import codecs
from pathlib import Path

from tbprof.errors import UserError
from tbprof.traffic.har import parse_har
from tbprof.traffic.session import Fault, Session, make_session
from tbprof.traffic.url_list import parse_url_list

# Browsers save every response body too, so an hour of TensorBoard can reach hundreds of megabytes.
MAX_HAR_BYTES = 1_000_000_000
MAX_LIST_LINES = 1_000_000

_CHUNK_BYTES = 1 << 20
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_session(path: Path) -> Session:
    """Read a HAR file or a list of paths. Raises UserError, naming the place of any fault."""
    try:
        text, notes = _decode(_read(path))
        if text.lstrip()[:1] in ("{", "[") and not text.lstrip().startswith("[::"):
            entries = parse_har(text)
        elif text.count("\n") > MAX_LIST_LINES:
            raise Fault(f"it has more than the limit of {MAX_LIST_LINES:,} lines; shorten it and use --repeat")
        else:
            entries = parse_url_list(text)
        session = make_session(entries)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    except Fault as fault:
        raise UserError(f"cannot replay {path}: {fault}") from fault
    return Session(session.entries, [f"{path} {note}" for note in notes] + session.warnings)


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


def _decode(data: bytearray) -> tuple[str, list[str]]:
    """Return the text, and a note if its encoding had to be guessed."""
    if data.startswith((b"\x1f\x8b", b"PK\x03\x04")):
        raise Fault("it is compressed; unpack it first")
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS if data.startswith(mark)), "utf-8")
    notes = []
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding != "utf-8":
            raise Fault(f"byte {error.start}: not valid {encoding.upper()}") from error
        line = data.count(b"\n", 0, error.start) + 1
        notes.append(f"is not UTF-8 (see line {line}), so it was read as Windows-1252")
        text = data.decode("cp1252", "replace")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise Fault(f"line {line} holds binary data; give a HAR file or a list of paths, saved as UTF-8")
    return text.lstrip("\ufeff"), notes
