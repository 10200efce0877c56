"""Gives the agent a standard library of its own, which no patch of the program's can reach.

A program may replace `os.open`, `json.dumps` or even `len`, as mock.patch, pyfakefs and gevent do. So the agent is
imported by a second copy of importlib, which has its own builtins and its own table of modules. A module written in
Python is run afresh there. One written in C exists only once, so the agent gets a snapshot of it.

The agent's code needs no care for this: it imports as usual, at any time. It reaches the program's modules through
`sys.modules` and `imports.when_imported`.
"""

from __future__ import annotations

import _imp
import builtins
import sys

# The functions below take their builtins from here, and so does every module that they import.
_builtins = globals()["__builtins__"] = dict(vars(builtins))

TYPE_CHECKING = False  # importing typing here would load the program's copy of it
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType
    from typing import Any
else:
    ModuleType = type(sys)

# The agent reads these from the program's `sys` as they are at that moment.
_CURRENT = ("argv", "meta_path", "path", "path_hooks", "stderr", "stdin", "stdout")

modules: dict[str, Any] = {}  # the agent's counterpart of sys.modules
_originals: dict[str, ModuleType] = {}
_import_for_program = builtins.__import__


class _Snapshot(ModuleType):
    """A module as it was when the agent started. What the agent assigns to it, the program's module gets too."""

    def __setattr__(self, name: str, value: object) -> None:
        vars(self)[name] = value
        if not name.startswith("__"):  # those are importlib's
            setattr(_originals[self.__name__], name, value)


def _before_green_threads(name: str) -> dict[str, Any]:
    """What gevent or Eventlet has replaced in a module. An agent that is loaded late needs real threads and locks."""
    kept_by_eventlet = vars(sys.modules.get(f"__original_module_{name}", ModuleType(name)))
    kept_by_gevent = getattr(sys.modules.get("gevent.monkey"), "saved", {}).get(name, {})
    return {key: value for key, value in {**kept_by_eventlet, **kept_by_gevent}.items() if not key.startswith("__")}


def _snapshot(original: ModuleType) -> ModuleType:
    snapshot = _Snapshot(original.__name__)
    vars(snapshot).update({**vars(original), **_before_green_threads(original.__name__)})
    _originals[original.__name__] = original
    return snapshot


class _Snapshots:
    """Finds and loads the modules that cannot be run a second time."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> Any:
        importlib, files = modules["_frozen_importlib"], modules.get("_frozen_importlib_external")
        if name not in sys.builtin_module_names and name != "threading":  # a second one would take itself for the first
            spec = importlib.FrozenImporter.find_spec(name) or (files and files.PathFinder.find_spec(name, path))
            if spec is None or not (spec.origin or "").endswith(".so"):
                return spec
        return importlib.ModuleSpec(name, cls)

    @staticmethod
    def create_module(spec: Any) -> ModuleType:
        return _snapshot(_import_for_program(spec.name, fromlist=("__name__",)))

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        pass


def _import(name: str, scope: Any = None, local: Any = None, names: Sequence[str] | None = (), level: int = 0) -> Any:
    importer = getattr(scope.get("__spec__"), "name", scope.get("__name__", "")) if scope else ""
    # C code passes an empty list, and then looks in sys.modules. It imports for the program, as does code of the
    # program's that came by these builtins because the agent called `exec` on its behalf.
    if names == [] or getattr(modules.get(importer), "__dict__", None) is not scope:
        return builtins.__import__(name, scope, local, names, level)
    if name == "sys" and importer.startswith("tbprof."):
        return _agents_sys
    return modules["_frozen_importlib"].__import__(name, scope, local, names, level)


def _run_frozen(name: str) -> Any:
    module = modules[name] = ModuleType(name)
    exec(_imp.get_frozen_object(name), vars(module))
    return module


def _start_importlib() -> None:
    """Repeats the steps by which Python starts its own importlib."""
    own_sys = modules["sys"] = ModuleType("sys")
    vars(own_sys).update(vars(_agents_sys), modules=modules, meta_path=[_Snapshots], path_importer_cache={})
    # The standard library comes first, as a file on PYTHONPATH may have the name of one of its modules.
    path = [_originals["os"].__file__.rpartition("/")[0], *sys.path]  # type: ignore[union-attr]
    vars(own_sys).update(path=path, path_hooks=[], warnoptions=[])
    importlib = _run_frozen("_frozen_importlib")
    importlib.__origname__ = "importlib._bootstrap"  # as Python gives it to each frozen module
    importlib._setup(own_sys, modules["_imp"])
    importlib._bootstrap_external = _run_frozen("_frozen_importlib_external")
    importlib._bootstrap_external._install(importlib)
    own_sys.path_hooks += sys.path_hooks  # type: ignore[attr-defined]  # for a standard library in a zip file


def start(package_folder: str, this_module: ModuleType) -> Any:
    """Returns `import_module` for the agent. Call once. Only patches that the program has made by then reach it."""
    for name in sys.builtin_module_names:
        if name in sys.modules and name != "sys":
            modules[name] = _snapshot(sys.modules[name])
    vars(modules["_io"])["open_code"] = modules["_io"].FileIO  # the real one looks up the program's `_io.open`
    _originals["os"] = sys.modules["os"]
    _builtins["__import__"] = _import
    _start_importlib()
    modules["tbprof"] = ModuleType("tbprof")
    modules["tbprof"].__path__ = [package_folder]
    import_module = modules["_frozen_importlib"]._gcd_import
    import_module("tbprof.agent").isolation = modules[__name__] = this_module
    import_module("os").__class__ = _Snapshot  # the agent patches the program's `os` through its own
    # So that the agent's Mapping, say, knows the program's mappings.
    abstract = import_module("_collections_abc")
    for name in abstract.__all__:
        getattr(abstract, name).register(getattr(sys.modules["_collections_abc"], name))
    return import_module


def programs_own(module: ModuleType) -> Any:
    """The program's module, given the agent's. A patch builds on what is there, which may be another tool's patch."""
    return _originals.get(module.__name__, module) if type(module) is _Snapshot else module


def ask_socket(socket: Any, method: str) -> Any:
    """Call a method of the socket's C type where it has one, as the program may have patched `socket.socket`."""
    socket = getattr(socket, "_sock", socket)  # inside asyncio's and gevent's wrappers
    for kind in type(socket).__mro__:
        if kind.__module__ == "_socket":
            return getattr(kind, method)(socket)
    return getattr(socket, method)()


_agents_sys = _snapshot(sys)
for _name in _CURRENT:
    vars(_agents_sys).pop(_name, None)
vars(_agents_sys)["__getattr__"] = sys.__getattribute__
