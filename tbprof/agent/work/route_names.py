"""Turns a framework's rules into route templates."""

import re
from functools import lru_cache

from tbprof.agent.work import path_words
from tbprof.recording.masking.urls import mask_path

_PATTERN_PIECE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?P<\w+>|.", re.DOTALL)


def below(mount: str, rule: str) -> str:
    """The whole template of a `rule` of an application that is mounted at `mount`, which a client may have chosen."""
    return mask_path(mount, path_words.words).rstrip("/") + rule if mount else rule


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
    segments = path.split("/")
    names = {str(value): f"{{{name}}}" for name, value in parameters.items() if name not in in_rule}
    prefix = segments[: max(len(segments) - depth, 0)]
    masked = (names.get(each) or (each and mask_path(each, path_words.words)) for each in prefix)
    return "/".join(masked) + rule
