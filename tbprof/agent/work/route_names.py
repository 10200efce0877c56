"""Turns paths into route templates."""

import re
from functools import lru_cache

MAX_PATH = 200

_ID = re.compile(
    r"""[-+]?\d[\d.,:_-]*                       # a number, a date or a version
      | (?=.*\d)[0-9a-fA-F]{8,}                 # a hash or an object id
      | [0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}
      | (?=(.*?\d){3})[\w=-]{20,}               # a token
    """,
    re.VERBOSE,
)
_PATTERN_PIECE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?P<\w+>|.", re.DOTALL)
_before_ids: set[str] = set()


def fold_after(segment: str) -> None:
    """Take whatever follows `segment` for an id, however it looks."""
    _before_ids.add(segment)


def fold_path(path: str) -> str:
    """Replace the segments of `path` that are ids with "<id>"."""
    if len(path) > MAX_PATH:
        return fold_path(path[:MAX_PATH].rpartition("/")[0]).rstrip("/") + "/..."
    segments = path.split("/")
    folded = [
        "<id>" if segment and (previous in _before_ids or _ID.fullmatch(segment)) else segment
        for previous, segment in zip(["", *segments], segments, strict=False)
    ]
    return "/".join(folded) or "/"


def below(mount: str, rule: str) -> str:
    """The whole template of a `rule` of an application that is mounted at the path `mount`."""
    return fold_path(mount).rstrip("/") + rule if mount else rule


@lru_cache(maxsize=1024)
def from_pattern(pattern: str) -> str:
    """A URL's regular expression as a template: without anchors, needless escapes or an optional last slash."""
    pieces, depth = [], 0  # how far inside a named group
    for piece in _PATTERN_PIECE.findall(pattern):
        if depth:
            depth += piece.startswith("(") - (piece == ")")
        elif piece.startswith("(?P<"):
            pieces.append(piece[3:])
            depth = 1
        elif piece not in ("^", "$", r"\A", r"\Z"):
            pieces.append(piece[1] if piece in (r"\.", r"\-", r"\/") else piece)
    template = "".join(pieces)
    return template[:-1] if template == "/?" else template.removesuffix("/?")


def with_prefix(path: str, rule: str, parameters: dict[str, object]) -> str:
    """The whole template of `path`, whose end matched the Starlette `rule` below any number of mounts and routers."""
    in_rule = {name for name in parameters if f"{{{name}}}" in rule or f"{{{name}:" in rule}
    depth = rule.count("/") + sum(str(parameters[name]).count("/") for name in in_rule)
    names = {str(value): f"{{{name}}}" for name, value in parameters.items() if name not in in_rule}
    segments = path.split("/")
    prefix = "/".join(names.get(segment, segment) for segment in segments[: max(len(segments) - depth, 0)])
    return (fold_path(prefix) if prefix else "") + rule
