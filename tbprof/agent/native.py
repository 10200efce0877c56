"""Loads compiled modules by path, so that the program's imports stay as they were."""

from __future__ import annotations

import os
import shlex
import sys
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, ModuleSpec
from typing import Any

from tbprof.agent import VERSION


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


def this_python() -> str:
    return f"Python {sys.version_info[0]}.{sys.version_info[1]} ({sys.executable})"


def _load_own_extension() -> Any:
    """The server's Python may differ from tbprof's, and have a build in its own copy of tbprof."""
    if "t" in sys.abiflags:
        raise ImportError(f"{this_python()} is free-threaded, which tbprof cannot measure: use a standard build.")
    for folder in (os.path.dirname(__file__), *(os.path.join(entry, "tbprof", "agent") for entry in sys.path)):
        module = load_extension("tbprof.agent._tracer", [folder])
        if getattr(module, "VERSION", None) == VERSION:
            return module
    raise ImportError(
        f"The C extension of tbprof {VERSION} is not built for {this_python()}: "
        f"run `{shlex.quote(sys.executable)} -m pip install .` in tbprof's checkout."
    )


extension = _load_own_extension()
