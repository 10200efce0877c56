"""The source around the line that a finding names.

People share the page, and did not ask for their code to be on it, so its strings and comments are left out.
"""

import os
import textwrap
import token
import tokenize
from collections.abc import Container, Iterator
from itertools import takewhile
from typing import NamedTuple

from tbprof.model import Function, Profile

_BEFORE, _AFTER = 10, 6
_CHANGED = "the file has changed since the run began, so the line may have moved"
_STAND_INS = {"STRING": '"…"', "FSTRING_MIDDLE": "…", "TSTRING_MIDDLE": "…", "NUMBER": "…", "COMMENT": ""}


class Excerpt(NamedTuple):
    first: int
    lines: list[str]


def _tokens_up_to(lines: list[str], last: int) -> Iterator[tokenize.TokenInfo]:
    for found in tokenize.generate_tokens(iter(lines).__next__):
        if found.start[0] > last:
            return
        yield found


def _without(kinds: Container[str], lines: list[str], last: int) -> list[str]:
    """The lines up to `last`, which keep their numbers."""
    shown = [line.rstrip("\n") for line in lines[:last]]
    for found in reversed(list(_tokens_up_to(lines, last))):
        if (kind := token.tok_name[found.type]) in kinds:
            (top, left), (bottom, right) = found.start, found.end
            for number in range(top, min(bottom, last) + 1):
                line = shown[number - 1]
                before = line[:left] + _STAND_INS[kind] if number == top else " " * left
                shown[number - 1] = before + (line[right:] if number == bottom else "")
    return shown


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def excerpt(profile: Profile, function: Function, line: int) -> Excerpt | str | None:
    """The lines, or else the reason why they are not quoted. None for code that has no Python file."""
    path = function.path
    if not (os.path.isabs(path) and path.endswith(".py") and line > 0):
        return None
    if not os.path.isfile(path):
        return "the file was not found when this page was made"
    # A number there may be a statement's parameter.
    asks_a_database = any(query.asker.path == path for query in profile.queries)
    hidden = _STAND_INS.keys() - (() if asks_a_database else ("NUMBER",))
    try:
        if os.path.getmtime(path) > profile.started:
            return _CHANGED
        with tokenize.open(path) as file:
            lines = _without(hidden, list(file), line + _AFTER)
    except (OSError, SyntaxError, UnicodeError, tokenize.TokenError):
        return "the file could not be read"
    if line > len(lines):
        return _CHANGED
    top = max(min(function.line, line), 1)
    margin = -1 if function.name == "<module>" else _indent(lines[top - 1])
    rest = takewhile(lambda later: not later.strip() or _indent(later) > margin, lines[line:])
    first = max(line - _BEFORE, top)
    shown = [one.rstrip().expandtabs() for one in (*lines[first - 1 : line], *rest)]
    while len(shown) > line - first + 1 and not shown[-1]:
        shown.pop()
    return Excerpt(first, textwrap.dedent("\n".join(shown)).split("\n"))
