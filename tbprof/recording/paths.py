"""Cuts from a source path the part that says where it is installed."""

import os
import re
from collections.abc import Iterable

from tbprof.model import BUILTIN_FILE, Function

_INSTALLED = re.compile(r".*/(?:site|dist)-packages/")
_RUNFILES = re.compile(r".*\.runfiles/[^/]+/(?:external/[^/]+/)?")
_STDLIB = re.compile(r".*/lib(?:64)?/python\d\.\d+t?/")


class Shortener:
    def __init__(self, roots: Iterable[str] = ()) -> None:
        """`roots` are the folders that modules were imported from."""
        prefixes = {os.path.join(root, "") for root in roots if os.path.isabs(root) and root != "/"}
        self._roots = sorted(prefixes, key=len, reverse=True)
        self._known: dict[str, str] = {BUILTIN_FILE: BUILTIN_FILE}
        self._aliases: dict[str, str] = {}
        self._functions: dict[Function, Function] = {}

    def rename(self, aliases: Iterable[tuple[str, str]]) -> None:
        """Give names to paths that mean nothing, such as those of a notebook's cells. The first name holds."""
        for path, name in aliases:
            self._aliases.setdefault(path, name)

    def _shorten(self, path: str) -> str:
        cuts = [found.end() for pattern in (_INSTALLED, _RUNFILES, _STDLIB) if (found := pattern.match(path))]
        cuts += [len(root) for root in self._roots if path.startswith(root)][:1]
        return path[max(cuts, default=0) :].removeprefix("./")

    def function(self, name: str, path: str, line: int) -> Function:
        path = self._aliases.get(path, path)
        if path not in self._known:
            self._known[path] = self._shorten(path)
        function = Function(name, self._known[path], line, path)
        # Processes that run the same code share one object, which takes less memory and is quicker to compare.
        return self._functions.setdefault(function, function)
