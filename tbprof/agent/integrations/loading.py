"""Loads an integration's file while the program runs, without a trace in sys.modules.

The agent has left sys.modules by then, so a plain import would make a second agent. The file's own import statements
are therefore answered here: with the agent's modules, and with the standard ones that the agent loaded at its start.
Any other module is imported as the program would, so an integration may name only those that its library imports too.
"""

from __future__ import annotations

import builtins
import os
import sys
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

_at_start = dict(sys.modules)
_import = builtins.__import__


def load(name: str) -> Any:
    """The module of tbprof that has this full name."""
    package, _, last = name.rpartition(".")
    if not package:
        return _at_start[name]
    parent = load(package)
    if last not in vars(parent):
        module = ModuleType(name)
        path = os.path.join(parent.__path__[0], last)
        if os.path.isdir(path):
            module.__path__ = [path]
            path = os.path.join(path, "__init__")
        vars(module).update(__file__=f"{path}.py", __builtins__=_builtins)
        SourceFileLoader(name, f"{path}.py").exec_module(module)
        vars(parent).setdefault(last, module)
    return vars(parent)[last]


def _answer(name: str, scope: Any = None, local: Any = None, names: Sequence[str] | None = (), level: int = 0) -> Any:
    top = name.partition(".")[0]
    if top == "tbprof":
        module = load(name)
        for member in names or ():
            if member not in vars(module) and "__path__" in vars(module):
                load(f"{name}.{member}")
        return module if names else load(top)
    if name in _at_start:
        return _at_start[name if names else top]
    return _import(name, scope, local, names or (), level)


_builtins = {**vars(builtins), "__import__": _answer}
