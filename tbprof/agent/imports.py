"""Notices imports: to label those of start-up, and to hook a library once the program has imported it.

importlib holds a lock for the length of each import. Extending the lock's context manager gives both ends of an
import without touching sys.meta_path, and without a frame of ours that would shift tracebacks and warnings.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextvars import Token
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

from tbprof.agent import journal, labels, patching, threads

_hooks: dict[str, list[Callable[[Any], None]]] = {}
_activities: dict[tuple[int, ...], labels.Activity] = {}
_watching = False


def when_imported(name: str, hook: Callable[[Any], None]) -> None:
    """Call `hook(module)` under PROFILER, once the program has imported it. That may be now."""
    _hooks.setdefault(name, []).append(hook)
    if _watching:
        _run_hooks(name, sys.modules.get(name))


def _run_hooks(name: str, module: ModuleType | None) -> None:
    if module is not None and not getattr(getattr(module, "__spec__", None), "_initializing", False):
        _hook(name, module)


def _hook(name: str, module: ModuleType) -> None:
    while hooks := _hooks.pop(name, None):  # a hook may add others for the same module
        for hook in hooks:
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


def _hears_of_imports() -> bool:
    """Import a module that a finder of ours makes up, and see whether its hook is run."""
    name = "tbprof_trial"
    heard: list[object] = []
    loader: Any = SimpleNamespace(create_module=lambda spec: None, exec_module=lambda module: None)
    finder: Any = SimpleNamespace(find_spec=lambda wanted, *_: ModuleSpec(name, loader) if wanted == name else None)
    _hooks[name] = [heard.append]
    sys.meta_path.insert(0, finder)
    try:
        __import__(name, {"__name__": "__main__"})  # as the program would
    except Exception:
        return False
    finally:
        sys.meta_path.remove(finder)
        sys.modules.pop(name, None)
        _hooks.pop(name, None)
    return bool(heard)


class _HookingLoader:
    """Runs a module's hooks once its real loader has run it."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        spec = module.__spec__
        module.__loader__ = spec.loader = self._loader
        self._loader.exec_module(module)
        patching.notify(partial(_hook, spec.name), sys.modules.get(spec.name, module))


class _HookingFinder:
    """The fallback, which needs no private name. The program can see it in sys.meta_path and in tracebacks."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        others: list[Any] = [finder for finder in sys.meta_path if finder is not self] if name in _hooks else []
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and spec.loader is not None:
            spec.loader = _HookingLoader(spec.loader)
        return spec


def catch_up() -> None:
    """Hook the libraries that were imported while nobody was watching."""
    for name in list(_hooks):
        _run_hooks(name, sys.modules.get(name))


def watch() -> None:
    """Call once the agent's own imports have left sys.modules."""
    global _watching
    _watching = True
    catch_up()
    bootstrap, originals = sys.modules["_frozen_importlib"], {}
    for name in ("_ModuleLockManager", "_HierarchicalLockManager"):
        if hasattr(bootstrap, name):
            originals[name] = getattr(bootstrap, name)
            patching.assign(bootstrap, name, _extend(originals[name]))
    if not _hears_of_imports():
        vars(bootstrap).update(originals)
        sys.meta_path.insert(0, _HookingFinder())
        journal.note(
            "hook",
            "This Python's importlib has changed, so the time of imports is counted as initialisation. "
            "tbprof was tested with Python 3.10 to 3.15.",
        )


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
