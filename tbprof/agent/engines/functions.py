"""Numbers the functions that an engine saw, and describes each once in the recording."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Iterable, Iterator
from types import AsyncGeneratorType, CodeType, CoroutineType, FrameType, FunctionType

from tbprof.agent import journal
from tbprof.recording.writer import IS_COROUTINE, IS_GENERATOR, IS_PROFILER

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep

_CO_OPTIMIZED, _CO_GENERATOR = 0x1, 0x20
CO_ASYNC = 0x80 | 0x100 | 0x200  # coroutines of both kinds, and asynchronous generators

Key = CodeType | str  # a builtin is known by its name


def is_profilers(key: Key) -> bool:
    return not isinstance(key, str) and key.co_filename.startswith(PACKAGE_FOLDER)


def suspended_frames() -> list[FrameType]:
    """The frames of coroutines that have started and are waiting to go on."""
    frames = []
    for candidate in gc.get_objects():
        if type(candidate) is CoroutineType and candidate.cr_await is not None:
            frames.append(candidate.cr_frame)
        elif type(candidate) is AsyncGeneratorType and candidate.ag_await is not None:
            frames.append(candidate.ag_frame)
    return [frame for frame in frames if frame is not None]


def named_code() -> Iterator[tuple[CodeType, str]]:
    """The code of each function that exists, with its qualified name, unless a decorator has changed that."""
    for candidate in gc.get_objects():
        if type(candidate) is FunctionType and not hasattr(candidate, "__wrapped__"):
            code, name = candidate.__code__, candidate.__qualname__
            if name.rpartition(".")[2] == code.co_name:
                yield code, name


def _qualified_names(seen: Iterable[CodeType]) -> dict[int, str]:
    """Python 3.10 keeps qualified names on functions, not on code: derive them from what encloses the code."""
    names: dict[int, str] = {}

    def descend(code: CodeType, name: str) -> None:
        names[id(code)] = name
        if code.co_name == "<module>":
            prefix = ""
        elif code.co_flags & _CO_OPTIMIZED and not (code.co_name.startswith("<") and code.co_name != "<lambda>"):
            prefix = f"{name}.<locals>."
        else:
            prefix = f"{name}."
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                descend(constant, prefix + constant.co_name)

    for code, name in named_code():
        if id(code) not in names:
            descend(code, name)
    for code in seen:
        if code.co_name == "<module>":
            descend(code, "")
            del names[id(code)]
    return names


class FunctionTable:
    def __init__(self) -> None:
        # By identity: code objects from different files can compare equal.
        self._numbers: dict[int | str, int] = {}
        self._keys: list[Key] = []
        self._described = 0

    def number(self, key: Key) -> int:
        identity = key if isinstance(key, str) else id(key)
        number = self._numbers.get(identity)
        if number is None:
            number = self._numbers[identity] = len(self._keys)
            self._keys.append(key)
        return number

    def numbers_of(self, identities: Iterable[int]) -> list[int]:
        """Of those code objects that it has seen."""
        return [self._numbers[identity] for identity in identities if identity in self._numbers]

    def describe_new(self) -> None:
        """Call before adding the rows that use the numbers."""
        fresh = self._keys[self._described :]
        self._described = len(self._keys)
        if not fresh:
            return
        names = {} if sys.version_info >= (3, 11) else _qualified_names(k for k in self._keys if not isinstance(k, str))
        rows: list[tuple[str, str, int, int]] = []
        for key in fresh:
            if isinstance(key, str):
                rows.append((key, "~", 0, 0))
                continue
            name = getattr(key, "co_qualname", None) or names.get(id(key), key.co_name)
            kind = IS_COROUTINE if key.co_flags & CO_ASYNC else IS_GENERATOR if key.co_flags & _CO_GENERATOR else 0
            flags = kind | (IS_PROFILER if is_profilers(key) else 0)
            rows.append((name, key.co_filename, key.co_firstlineno, flags))
        journal.add("functions", rows=rows)
