"""Finds functions in compiled code, and their text in source files."""

from __future__ import annotations

import re
import tokenize
from collections.abc import Iterator
from types import CodeType

_CO_OPTIMIZED = 0x1  # a function, as opposed to the body of a module or a class
_DEFINITION = re.compile(r"\s*(?:async\s+)?(def|class)\s+(\w+)")
TOP_LEVEL = "<module>"


def is_listable(code: CodeType) -> bool:
    return bool(code.co_flags & _CO_OPTIMIZED) and code.co_name != "__annotate__"


def is_anonymous(name: str) -> bool:
    """A lambda, a comprehension or a top level, none of which is listed unless it is asked for."""
    return name.endswith(">")


def children(code: CodeType, name: str) -> Iterator[tuple[CodeType, str]]:
    """Each code object that `code` defines, with its qualified name. `name` is that of `code`."""
    prefix = name and name + (".<locals>." if code.co_flags & _CO_OPTIMIZED else ".")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant, getattr(constant, "co_qualname", prefix + constant.co_name)


def function_names(code: CodeType, name: str = "") -> Iterator[str]:
    for child, child_name in children(code, name):
        if is_listable(child):
            yield child_name
        yield from function_names(child, child_name)


def executable_lines(code: CodeType) -> list[int]:
    lines = {line for _, _, line in code.co_lines() if line}
    # Setting up a function's frame is put down to its first line, which never counts as run.
    return sorted(lines if code.co_name == TOP_LEVEL else lines - {code.co_firstlineno} or lines)


def read_source(path: str) -> list[str]:
    """Empty if there is no file to read."""
    try:
        with tokenize.open(path) as file:
            return file.read().split("\n")
    except (OSError, SyntaxError, ValueError):
        return []


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _last_line(code: CodeType) -> int:
    return max([*executable_lines(code), *(_last_line(child) for child, _ in children(code, ""))], default=0)


def text_of(code: CodeType, source: list[str]) -> list[str]:
    first, last = code.co_firstlineno, max(_last_line(code), code.co_firstlineno)
    if last > len(source):
        return []
    if code.co_name == TOP_LEVEL:
        return "\n".join(source).rstrip().split("\n")
    if is_anonymous(code.co_name):
        return source[first - 1 : last]
    # Closing brackets have no bytecode.
    depth = _indent(source[first - 1])
    while last < len(source) and source[last].strip() and _indent(source[last]) > depth:
        last += 1
    return source[first - 1 : last]


def qualified_name(code: CodeType, source: list[str]) -> str:
    """As `co_qualname`. Python 3.10 has none, so there it is worked out from the source's indentation."""
    name: str = getattr(code, "co_qualname", code.co_name)
    if hasattr(code, "co_qualname") or code.co_firstlineno > len(source):
        return name
    depth = _indent(source[code.co_firstlineno - 1])
    for line in reversed(source[: code.co_firstlineno]):
        if _indent(line) < depth and (found := _DEFINITION.match(line)):
            name, depth = found[2] + (".<locals>." if found[1] == "def" else ".") + name, _indent(line)
    return name
