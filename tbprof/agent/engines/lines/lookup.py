"""Works out what a name stands for: which module some code is, and which functions are behind an attribute."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

MAIN = "__main__"
# Where decorators keep what they decorate: wraps, static and class methods, property, partial and cached_property.
_INNER = ("__wrapped__", "__func__", "fget", "fset", "fdel", "func")
_MOST_LAYERS = 50


def globals_to_run_in(code: CodeType, caller: FrameType | None) -> dict[str, Any]:
    """The globals that a module's code is about to run in, found in the caller's frame. Empty for a bare exec."""
    main = getattr(sys.modules.get(MAIN), "__dict__", {})
    if caller is None:
        return main
    if caller.f_code.co_name == "_call_with_frames_removed":
        return next((argument for argument in caller.f_locals["args"] if isinstance(argument, dict)), {})
    if caller.f_code.co_name == "_run_code" and "runpy" in caller.f_code.co_filename:
        return dict(caller.f_locals["run_globals"])
    # Streamlit puts a module for the user's script in the place of its own.
    return main if main.get("__file__") == code.co_filename else {}


def is_main(namespace: dict[str, Any]) -> bool:
    # multiprocessing runs the main module again under the second name.
    return namespace.get("__name__") in (MAIN, "__mp_main__")


def is_script(namespace: dict[str, Any]) -> bool:
    """Whether the module is run as a script, by Python or by a framework's exec, and not imported."""
    return is_main(namespace) or not namespace


def is_run_by_framework(caller: FrameType | None, namespace: dict[str, Any]) -> bool:
    return is_script(namespace) and caller is not None and "runpy" not in caller.f_code.co_filename


def module_names(path: str, namespace: dict[str, Any]) -> set[str]:
    """Each name that a user might give this module by."""
    names = {namespace.get("__name__"), getattr(namespace.get("__spec__"), "name", None)}
    stem = os.path.abspath(path).removesuffix(".py").removesuffix("/__init__")
    if is_main(namespace):
        names.add(MAIN)
    if is_script(namespace):
        names.add(os.path.basename(stem))
        roots = (os.path.join(os.path.abspath(entry), "") for entry in sys.path if isinstance(entry, str))
        names |= {stem[len(root) :].replace("/", ".") for root in roots if stem.startswith(root)}
    return {name for name in names if isinstance(name, str)}


def _stored(owner: object, name: str) -> object:
    """An attribute as it is stored. Fetching it the usual way could run the program's properties and proxies."""
    kind = type(owner)
    if issubclass(kind, type):
        return next((vars(base)[name] for base in type.mro(owner) if name in vars(base)), None)  # type: ignore[arg-type]
    on_class = _stored(kind, name)
    try:
        if type(on_class) is MemberDescriptorType:
            return on_class.__get__(owner)
        return object.__getattribute__(owner, "__dict__").get(name, on_class)
    except AttributeError:
        return on_class


def look_up(module: ModuleType, qualified_name: str) -> object:
    found: object = module
    for part in qualified_name.split("."):
        found = None if found is None else _stored(found, part)
    return found


def functions_behind(subject: object) -> Iterator[FunctionType]:
    """The Python functions that calling `subject` goes through, outermost first. For a class, its methods'."""
    pending = list(vars(subject).values()) if issubclass(type(subject), type) else [subject]
    for _ in range(len(pending) * _MOST_LAYERS):
        if not pending:
            return
        layer = pending.pop()
        if type(layer) is FunctionType:
            yield layer
            pending += filter(lambda inner: inner is not None, [vars(layer).get("__wrapped__")])
        elif type(layer) is MethodType:
            pending.append(layer.__func__)
        elif not issubclass(type(layer), type):
            pending += [inner for name in _INNER if (inner := _stored(layer, name)) is not None]
            call = _stored(type(layer), "__call__")
            if type(call) is FunctionType:
                yield call
