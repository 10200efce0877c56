"""Loads compiled modules by path, so that the program's imports stay as they were."""

from __future__ import annotations

import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, ModuleSpec
from typing import Any


def find_extension(name: str, folders: list[str]) -> str | None:
    """The build of C module `name` that suits this interpreter, in the first folder that has one."""
    # The first suffix is the one that spells out the interpreter's version and ABI.
    paths = (os.path.join(folder, name.rpartition(".")[2] + EXTENSION_SUFFIXES[0]) for folder in folders)
    return next(filter(os.path.isfile, paths), None)


def load_file(name: str, path: str) -> Any:
    loader = ExtensionFileLoader(name, path)
    module = loader.create_module(ModuleSpec(name, loader, origin=path))
    loader.exec_module(module)
    return module


def load_extension(name: str, folders: list[str]) -> Any:
    """None if no folder has it."""
    path = find_extension(name, folders)
    return path and load_file(name, path)


# Another interpreter may have a build in its own copy of tbprof.
_FOLDERS = [os.path.dirname(__file__), *(os.path.join(folder, "tbprof", "agent") for folder in sys.path)]
# tbprof's own C module, or None where it is not built for this interpreter.
extension = load_extension("tbprof.agent._tracer", _FOLDERS)
