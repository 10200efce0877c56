"""Finds the function behind a frame of memray's, which has only a bare name and the line that was running."""

from __future__ import annotations

import gc
import re
from collections import defaultdict
from functools import cache
from types import CodeType, FunctionType
from typing import NamedTuple

from tbprof.agent.engines.lines import definitions
from tbprof.agent.engines.memory.tracker import Frame


class Function(NamedTuple):
    name: str
    path: str
    line: int


class FunctionNames:
    def __init__(self) -> None:
        self._alive: dict[tuple[str, str], list[tuple[CodeType, str]]] = defaultdict(list)
        self._source = cache(definitions.read_source)
        seen = set()
        for function in gc.get_objects():
            if type(function) is FunctionType and id(code := function.__code__) not in seen:
                seen.add(id(code))
                # Before Python 3.11 only the function knows, unless functools.wraps gave it another's name.
                name = code.co_name if "__wrapped__" in vars(function) else function.__qualname__
                self._add(code, getattr(code, "co_qualname", name))

    def _add(self, code: CodeType, name: str) -> None:
        self._alive[code.co_filename, code.co_name].append((code, name))
        for child, child_name in definitions.children(code, name):
            self._add(child, child_name)

    def of(self, frame: Frame) -> Function:
        name, path, line = frame
        if name == "<module>":
            return Function(name, path, 1)
        around = [
            Function(qualified_name, path, code.co_firstlineno)
            for code, qualified_name in self._alive.get((path, name), ())
            if line == code.co_firstlineno or line in definitions.executable_lines(code)
        ]
        if around:
            return max(around, key=lambda function: (function.line, len(function.name)))
        return Function(name, path, self._line_in_source(name, path, line))

    def _line_in_source(self, name: str, path: str, line: int) -> int:
        """For code that is gone, such as the body of a class. 0 if there is no source."""
        if name.startswith("<"):
            return max(line, 0)
        definition = re.compile(rf"\s*(async\s+)?(def|class)\s+{re.escape(name)}\b")
        above = list(enumerate(self._source(path)[: max(line, 0)], start=1))
        return next((number for number, text in reversed(above) if definition.match(text)), 0)
