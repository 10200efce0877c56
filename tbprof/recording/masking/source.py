"""Reads the program's source, which is the evidence that a word is a name and not somebody's data."""

from __future__ import annotations

import re
import sys
from _io import FileIO
from collections.abc import Iterable
from os import __file__ as _os_file
from os import stat
from stat import S_ISREG
from types import ModuleType

_STANDARD_LIBRARY = _os_file.removesuffix("os.py")
_LARGEST_FILE = 4 * 2**20
_PLAIN_WORD = re.compile(r"[a-z]{1,12}([-_.][a-z]{1,12}){0,3}|v\d")
_URL_PATH = re.compile(rb"""["' ^}]/([\w./-]+)""")
_SPACE = ord(" ")
_WORDS_ONLY = bytes(code if code > 127 or chr(code).isalnum() or chr(code) in "_.~-" else _SPACE for code in range(256))


def is_installed(path: str) -> bool:
    return "-packages/" in path


def is_standard(path: str) -> bool:
    return path.startswith(("<frozen ", _STANDARD_LIBRARY)) and not is_installed(path)


def is_plain(word: str) -> bool:
    """Whether it is spelt as names are, and tokens seldom. That is never enough alone."""
    return _PLAIN_WORD.fullmatch(word) is not None


def loaded_files() -> list[str]:
    """The source files of this process's modules, without the standard library's."""
    modules = (module for module in list(sys.modules.values()) if issubclass(type(module), ModuleType))
    # Not getattr, which would make a lazy module load itself.
    paths = (object.__getattribute__(module, "__dict__").get("__file__") for module in modules)
    return [path for path in paths if type(path) is str and not is_standard(path)]


def own_files() -> list[str]:
    return [path for path in loaded_files() if not is_installed(path)]


def read(path: str) -> bytes:
    """Empty if this is no source file. The path may come from a recording, and so name anything."""
    try:
        facts = stat(path)
        if path.endswith((".so", ".pyc")) or not S_ISREG(facts.st_mode) or facts.st_size > _LARGEST_FILE:
            return b""
        with FileIO(path) as file:
            return file.readall()
    except (OSError, ValueError):
        return b""


def words_of(text: str | bytes) -> set[str]:
    """What could be a segment of a path. Backslashes go first, so that a regular expression has `feed.xml` too."""
    data = text.encode("utf-8", "replace") if isinstance(text, str) else text
    return set(data.replace(b"\\", b"").translate(_WORDS_ONLY).decode("utf-8", "replace").split())


def typed_paths(path: str) -> list[list[str]]:
    """The segments of each URL path that this file has, such as "/cart/items"."""
    return [found.decode().split("/") for found in _URL_PATH.findall(read(path))]


def words_in(paths: Iterable[str]) -> set[str]:
    words: set[str] = set()
    for path in paths:
        words |= words_of(read(path))
    return words
