"""Loads compiled modules by path, so that the program's imports stay as they were."""

from __future__ import annotations

import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, ModuleSpec
from typing import Any


def load_extension(name: str, folders: list[str]) -> Any:
    """Load the build of C module `name` that suits this interpreter, from the first folder that has one, or None."""
    for folder in folders:
        # The first suffix is the one that spells out the interpreter's version and ABI.
        path = os.path.join(folder, name.rpartition(".")[2] + EXTENSION_SUFFIXES[0])
        if os.path.isfile(path):
            loader = ExtensionFileLoader(name, path)
            module = loader.create_module(ModuleSpec(name, loader, origin=path))
            loader.exec_module(module)
            return module
    return None


# Another interpreter may have a build in its own copy of tbprof.
_FOLDERS = [os.path.dirname(__file__), *(os.path.join(folder, "tbprof", "agent") for folder in sys.path)]
# tbprof's own C module, or None where it is not built for this interpreter.
extension = load_extension("tbprof.agent._tracer", _FOLDERS)
