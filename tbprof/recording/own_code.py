"""Tells tbprof's own work from the program's, in a stack that was read with no labels at hand."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping
from typing import NamedTuple

ACTIVITY_FRAME = "tbprof-activity-"  # begins the name of a frame that shows a label
PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class OwnCode(NamedTuple):
    helpers: frozenset[str] = frozenset()  # the files of the standard library that the agent works with

    @classmethod
    def imported_so_far(cls, agents_modules: Mapping[str, object]) -> OwnCode:
        """For the agent, once it has done its importing and before the program has begun."""
        stdlib = os.path.dirname(os.__file__)
        modules = {**sys.modules, **agents_modules}
        files = {f"<frozen {name}>" for name in modules} | {"<frozen importlib._bootstrap_external>"}
        paths = (getattr(module, "__file__", None) or "" for module in modules.values())
        return cls(frozenset(files | {path for path in paths if path.startswith(stdlib) and "-packages" not in path}))

    def is_at_work(self, innermost_first: Iterable[tuple[str, str, int]]) -> bool:
        """Frames are name, path and line. One of ours with other code below it only passes the program's call on."""
        for name, path, _ in innermost_first:
            if path not in self.helpers:
                return path.startswith(PACKAGE) and not name.startswith(ACTIVITY_FRAME)
        return False
