"""Finds the code whose calls are meant by a function, or by a name such as "shop:Cart.total"."""

from __future__ import annotations

import functools
import importlib
import inspect
from types import BuiltinFunctionType, CodeType, FunctionType, MethodDescriptorType, MethodType
from typing import Any

Target = CodeType | BuiltinFunctionType | MethodDescriptorType
_FUNCTIONS = (CodeType, FunctionType, MethodType, classmethod, property, staticmethod)


def _inner(wrapper: Any) -> Any:
    """One step towards the function that was written. None at the end."""
    if isinstance(wrapper, MethodType | classmethod | staticmethod):
        return wrapper.__func__
    if isinstance(wrapper, property):
        return wrapper.fget
    if isinstance(wrapper, type):
        return initializer if isinstance(initializer := wrapper.__init__, FunctionType) else None  # type: ignore[misc]
    if isinstance(wrapper, functools.partial) or type(wrapper).__name__ == "cached_property":
        return getattr(wrapper, "real_func", None) or wrapper.func  # the first is Django's
    # Not the decorator's own wrapper, whose code is shared by all that it decorates.
    return getattr(wrapper, "__wrapped__", None)


def target_of(function: object) -> Target:
    """Raises TypeError for what has no calls that can be counted."""
    found, seen = function, set()
    while id(found) not in seen and (inner := _inner(found)) is not None:
        seen.add(id(found))
        found = inner
    if isinstance(found, FunctionType):
        return found.__code__
    if isinstance(found, Target):
        return found
    raise TypeError(f"cannot count the calls of a {type(found).__name__}: give a function, a method or a builtin")


def _member(owner: object, name: str) -> object:
    """A property is not run. A function's members are the functions that it defines."""
    try:
        return inspect.getattr_static(owner, name) if isinstance(owner, type) else getattr(owner, name)
    except AttributeError:
        code = target_of(owner) if isinstance(owner, _FUNCTIONS) else None
        inside = {each.co_name: each for each in getattr(code, "co_consts", ()) if isinstance(each, CodeType)}
        if name in inside:
            return inside[name]
        import difflib

        similar = difflib.get_close_matches(name, [*dir(owner), *inside], n=1)
        hint = f". Did you mean {similar[0]}?" if similar else ""
        raise LookupError(f"{getattr(owner, '__name__', type(owner).__name__)} has no {name}{hint}") from None


def target_named(name: str) -> Target:
    """Raises LookupError, with the reason, unless it is "module:function" and there is such a function."""
    module, colon, path = name.partition(":")
    try:
        if not (module and colon and path) or module.startswith("."):
            raise LookupError('write it as "module:function" or "module:Class.method"')
        found: object = importlib.import_module(module)
        for part in path.replace(".<locals>", "").split("."):
            found = _member(found, part)
        return target_of(found)
    except (ImportError, LookupError, TypeError) as error:
        raise LookupError(f"{name!r} names no function: {error}") from None


def find_target(function: object) -> Target:
    return target_named(function) if isinstance(function, str) else target_of(function)
