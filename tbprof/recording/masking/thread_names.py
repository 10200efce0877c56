"""A thread may be named after a user or a job. This keeps only the start of the name that the programmer typed."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import pairwise
from types import FrameType

from tbprof.recording.masking import source

_SERIAL_AT_END = re.compile(r"(?<![A-Z\d])\d{1,3}\Z")
_NAMING = re.compile(rb"[Nn]ame|NAME|[Pp]refix|PREFIX|Thread")
_START_OF_TEXT = re.compile(r"""["']([^\W\d][^"'\n{%]*)""")
_WORD = re.compile(r"[^\W_]+\)?")
_LONGEST = 100


def _starts(name: str) -> list[str]:
    """The name up to the end of each of its words, as long as these have only letters."""
    name, starts = _SERIAL_AT_END.sub("", name[:_LONGEST]), []
    for word in _WORD.finditer(name):
        if not word[0].rstrip(")").isalpha() or name[word.end() : word.end() + 1] == "@":
            break
        starts.append(name[: word.end()])
    return starts


@cache
def typed_in(path: str) -> frozenset[str]:
    """The texts in a file that may name a thread, up to where they stop or take a value."""
    names = set()
    for before, line in pairwise([b"", *source.read(path).splitlines()]):
        if _NAMING.search(line) or (before.endswith((b"(", b",")) and b"Thread" in before):
            for text in _START_OF_TEXT.findall(line.decode("utf-8", "replace")):
                names.update(_starts(text)[-1:])
    return frozenset(names)


def _files_on_stack() -> Iterator[str]:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        yield frame.f_code.co_filename
        frame = frame.f_back


def _longest_typed(starts: list[str], paths: Iterable[str]) -> str:
    return max((start for path in set(paths) for start in typed_in(path).intersection(starts)), key=len, default="")


@lru_cache(maxsize=1024)
def _typed_part(words: str) -> str:
    starts = _starts(words)
    return _longest_typed(starts, _files_on_stack()) or _longest_typed(starts, source.own_files())


def typed_part(name: str) -> str:
    """Empty if the code that is running, and the program's own, have no such name."""
    starts = _starts(name)
    return _typed_part(starts[-1]) if starts else ""
