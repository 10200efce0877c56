"""Reading the fields of a HAR file's objects, with the place of any fault."""

from typing import Any, TypeVar

from tbprof.traffic.session import Fault

_T = TypeVar("_T")

_TYPE_NAMES: dict[type, str] = {dict: "an object", list: "a list", str: "a string"}


def checked(value: object, kind: type[_T], place: str) -> _T:
    if not isinstance(value, kind):
        raise Fault(f"{place} is missing" if value is None else f"{place} should be {_TYPE_NAMES[kind]}")
    return value


def optional(parent: dict[str, Any], key: str, kind: type[_T], place: str) -> _T:
    value = parent.get(key)
    return kind() if value is None else checked(value, kind, f"{place}.{key}")


def text_of(value: object) -> str:
    return "" if value is None else str(value)


def content_length(message: dict[str, Any]) -> int | None:
    """The Content-Length of a request or a response, if it has one."""
    headers = message.get("headers")
    for header in headers if isinstance(headers, list) else []:
        if isinstance(header, dict) and text_of(header.get("name")).strip().lower() == "content-length":
            value = text_of(header.get("value")).strip()
            return int(value) if value.isdecimal() and len(value) < 20 else None
    return None
