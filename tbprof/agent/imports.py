"""Notices imports: to label those of start-up, and to hook a library once the program has imported it.

importlib holds a lock for the length of each import. Extending the lock's context manager gives both ends of an
import without touching sys.meta_path, and without a frame of ours that would shift tracebacks and warnings.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextvars import Token
from types import ModuleType
from typing import Any

from tbprof.agent import journal, labels, threads

_hooks: dict[str, list[Callable[[Any], None]]] = {}
_activities: dict[tuple[int, ...], labels.Activity] = {}
_watching = False


def when_imported(name: str, hook: Callable[[Any], None]) -> None:
    """Call `hook(module)` under PROFILER, once the program has imported it. That may be now."""
    _hooks.setdefault(name, []).append(hook)
    if _watching:
        _run_hooks(name, sys.modules.get(name))


def _run_hooks(name: str, module: ModuleType | None) -> None:
    if module is None or getattr(getattr(module, "__spec__", None), "_initializing", False):
        return
    for hook in _hooks.pop(name, ()):
        try:
            hook(module)
        except Exception as error:
            journal.note(
                "hook",
                f"This version of {name} could not be hooked ({type(error).__name__}), so labels may be missing.",
            )


def _startup_tag() -> int:
    token = labels.enter(labels.PROFILER)
    try:
        place = labels.running_code(sys._getframe())
        if place not in _activities:
            _activities[place] = labels.Activity("imports")
        return _activities[place].tag
    finally:
        labels.leave(token)


def _extend(manager: Any) -> type:
    class Watching(manager):  # type: ignore[misc]
        _token: Token[int] | None = None

        def __enter__(self) -> Any:
            entered = manager.__enter__(self)
            if not labels.ready and labels.explicit_tag() is None and threads.on_main_thread():
                self._token = labels.enter(_startup_tag())
            return entered

        def __exit__(self, *exception: object) -> Any:
            try:
                if self._token is not None:
                    labels.leave(self._token)
                if self._name in _hooks:
                    token = labels.enter(labels.PROFILER)
                    try:
                        _run_hooks(self._name, sys.modules.get(self._name))
                    finally:
                        labels.leave(token)
            finally:
                manager.__exit__(self, *exception)

    return Watching


def watch() -> None:
    """Call once the agent's own imports have left sys.modules."""
    global _watching
    _watching = True
    for name in list(_hooks):
        _run_hooks(name, sys.modules.get(name))
    bootstrap = sys.modules["_frozen_importlib"]
    for name in ("_ModuleLockManager", "_HierarchicalLockManager"):
        if hasattr(bootstrap, name):
            setattr(bootstrap, name, _extend(getattr(bootstrap, name)))


class _OwnPackage:
    """Lets the program import tbprof.profiler and tbprof.middleware in an environment that lacks tbprof."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if name != "tbprof":
            return None
        locate = sys.modules["_frozen_importlib_external"].spec_from_file_location
        return locate(name, f"{self._folder}__init__.py", submodule_search_locations=[self._folder[:-1]])


def offer_own_package(folder: str) -> None:
    sys.meta_path.append(_OwnPackage(folder))
