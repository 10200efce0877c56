"""Tells the recording of answers that are large or come in many chunks, and of the function that answers a route."""

from __future__ import annotations

import os
from opcode import opmap
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any

from tbprof.agent import journal, quiet
from tbprof.agent.work.callback_names import is_partial
from tbprof.agent.work.unit import Unit

LARGE = 500_000
MANY_CHUNKS = 100

_RETURNS = {opmap[name] for name in ("RETURN_VALUE", "RETURN_CONST") if name in opmap}
_MOST_WRAPPERS = 20
_NOT_THE_PROGRAMS = ("<", os.path.dirname(os.__file__) + os.sep, os.path.dirname(journal.__file__) + os.sep)

_described: dict[str, int] = {}  # by route: the journal's serial number when its handler was written


def note(answered: Unit, chunks: int, compressed: bool | None) -> None:
    """Call untraced, once it has been sent, if it was LARGE or had MANY_CHUNKS."""
    row = (answered.route.route, answered.size, chunks, -1 if compressed is None else int(compressed))
    journal.add("answers", rows=[row])


def lacks_handler(running: Unit) -> bool:
    return _described.get(running.route.route) != journal.serial


def _code_of(handler: Any, method: str) -> CodeType | None:
    """Past decorators, and from a class to its method. Only dictionaries are read, so that none of the program runs."""
    for _ in range(_MOST_WRAPPERS):
        if type(handler) is FunctionType:
            inner = vars(handler).get("view_class") or vars(handler).get("__wrapped__")
            if inner is None:
                return handler.__code__
        elif type(handler) is MethodType:
            inner = handler.__func__
        elif is_partial(handler):
            inner = handler.func
        elif issubclass(type(handler), type):
            inner = next((vars(base)[method] for base in handler.__mro__ if method in vars(base)), None)
        else:
            return None
        handler = inner
    return None


def _answering_line(code: CodeType) -> int:
    instructions = code.co_code
    lines = {
        line for start, end, line in code.co_lines() if line and not _RETURNS.isdisjoint(instructions[start:end:2])
    }
    return lines.pop() if len(lines) == 1 else code.co_firstlineno


def _describe(running: Unit, code: CodeType, line: int) -> None:
    _described[running.route.route] = journal.serial
    name = getattr(code, "co_qualname", code.co_name)
    journal.add(
        "handler", route=running.route.route, name=name, path=code.co_filename, first=code.co_firstlineno, line=line
    )


def describe_handler(running: Unit, handler: object) -> None:
    """Call under PROFILER, once the unit has its route's name."""
    _described[running.route.route] = journal.serial
    if code := _code_of(handler, running.method.lower()):
        _describe(running, code, _answering_line(code))


def is_a_loose_file(path: str) -> bool:
    return "-packages/" not in path and not path.startswith(_NOT_THE_PROGRAMS)


def describe_maker_here(running: Unit) -> None:
    """For a unit that has no handler: the nearest line of the program's own is making a large part of its answer."""
    frame: FrameType | None = quiet.get_frame() if lacks_handler(running) else None
    while frame is not None and not is_a_loose_file(frame.f_code.co_filename):
        frame = frame.f_back
    if frame is not None:
        _describe(running, frame.f_code, frame.f_lineno)
