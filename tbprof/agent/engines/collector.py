"""What the session asks of an engine, and how an engine finds its compiled part."""

from __future__ import annotations

import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, ModuleSpec
from typing import Any

Settings = dict[str, Any]

HOOK_TAKEN = (
    "Another profiler took the profile hook in at least one thread. Calls made there since are missing, and those "
    "running then are timed wrongly. Turn the other profiler off."
)


class Unavailable(Exception):
    """The engine cannot run in this interpreter. The message gives the remedy."""


class Collector:
    """Measures nothing. The session calls these under OWN, except for the three that concern one thread."""

    def start(self) -> None:
        pass

    def stop(self) -> None:
        """Stop measuring and keep nothing."""

    def restart_in_child(self) -> None:
        """Forget what the parent process measured, and go on."""

    def set_default_tag(self, tag: int) -> None:
        pass

    def tick(self) -> None:
        """Called a few times a second on the heartbeat thread."""

    def catch_up(self) -> None:
        """Start-up is about to let other threads work. Get heavy saving over with, as they would wait for it."""

    def finish(self) -> None:
        """Stop measuring and add the results to the journal. Any thread may be the one to call this."""

    def begin_thread(self) -> None:
        pass

    def end_thread(self) -> None:
        pass

    def switch_greenlet(self, origin: Any, target: Any) -> None:
        pass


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


def load_tracer() -> Any:
    """tbprof's own C module, or None. Another interpreter may have a build in its own copy of tbprof."""
    own_folder = os.path.dirname(os.path.dirname(__file__))
    folders = [own_folder, *(os.path.join(folder, "tbprof", "agent") for folder in sys.path)]
    return load_extension("tbprof.agent._tracer", folders)


def this_python() -> str:
    return f"Python {sys.version_info[0]}.{sys.version_info[1]} ({sys.executable})"
