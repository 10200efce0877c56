"""Names a callback after the program's function, however its framework has wrapped that.

Names come from code objects, which hold only what the programmer typed. Call these under PROFILER.
"""

from __future__ import annotations

import os
from types import CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

from tbprof.agent.work import routes

# Between BY_RULE and BY_FUNCTION. An installed function may be the program's, or a library's that calls the program's.
BY_FRAMEWORK = routes.BY_DETAIL
BY_INSTALLED_FUNCTION = routes.BY_FUNCTION - 1

_MAX_WRAPPERS = 24
_TAKES_MORE = 0x04  # of a code object's flags
_frameworks: dict[str, dict[str, str]] = {}
file_titles: dict[str, str] = {}  # for files whose own names mean nothing to their author


class Name(NamedTuple):
    text: str
    rank: int


def add_framework(package: str, **wrappers: str) -> None:
    """No callback is named after a function of `package`.

    `wrappers` has those of its functions that only call one of the program's, and where each keeps that: in an
    attribute if it is a method, or else in a variable of its closure. Spaces separate several places to try.
    """
    _frameworks[package] = wrappers


def _package(function: FunctionType) -> str:
    return str(function.__globals__.get("__name__")).partition(".")[0]


def _closure(function: FunctionType) -> dict[str, object]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            values[name] = cell.cell_contents
        except ValueError:  # not assigned yet
            pass
    return values


def _inside(function: FunctionType, owner: object) -> object:
    for place in _frameworks[_package(function)].get(function.__code__.co_name, "").split():
        inner = _closure(function).get(place) if owner is None else getattr(owner, place, None)
        if inner is not None:
            return inner
    return None


def _decorated(function: FunctionType) -> object:
    """What a decorator has wrapped without functools.wraps: the one function that a `wrapper(*args)` closes over."""
    code = function.__code__
    if code.co_argcount or not code.co_flags & _TAKES_MORE:
        return None
    held = [value for value in _closure(function).values() if isinstance(value, FunctionType) and value is not function]
    return held[0] if len(held) == 1 else None


def is_partial(callback: object) -> bool:
    """By name, as the agent's functools may be another copy than the program's, with a class of its own."""
    return any((base.__module__, base.__name__) == ("functools", "partial") for base in type(callback).__mro__)


def _target_of(partial: Any) -> object:
    # param's watcher for a method that depends on something has that method as a keyword.
    return partial.keywords["function"] if "_watcher_name" in vars(partial) else partial.func


def programs_function(callback: object) -> FunctionType | None:
    """The function that `callback` is there to call. None if that is a framework's own, or not Python's."""
    owner = None
    for _ in range(_MAX_WRAPPERS):
        if isinstance(callback, MethodType):
            owner, callback = callback.__self__, callback.__func__
        elif isinstance(callback, FunctionType):
            if "__bound_function__" in vars(callback):  # by param's bind
                callback = vars(callback)["__bound_function__"]
            elif "__wrapped__" in vars(callback):
                callback = vars(callback)["__wrapped__"]
            elif _package(callback) in _frameworks:
                owner, callback = None, _inside(callback, owner)
            elif inner := _decorated(callback):
                callback = inner
            else:
                return callback
        elif not callable(callback) or isinstance(callback, type):
            return None
        # Not getattr, which an object of the program's may answer with code of its own.
        elif "__wrapped__" in getattr(callback, "__dict__", ()):
            callback = vars(callback)["__wrapped__"]
        elif is_partial(callback):
            callback = _target_of(callback)
        elif isinstance(type(callback).__call__, FunctionType):
            owner, callback = callback, type(callback).__call__
        else:
            return None
    return None


def place_of(code: CodeType) -> str:
    folder, file = os.path.split(code.co_filename)
    if file == "__init__.py":  # which says nothing without its package
        file = f"{os.path.basename(folder)}/{file}"
    return f"{file_titles.get(code.co_filename) or file}:{code.co_firstlineno}"


def title_of(function: FunctionType) -> str:
    """Its name, with its class, or with its place if the name says nothing."""
    code = function.__code__
    if code.co_name in ("<lambda>", "_"):
        return f"{code.co_name} at {place_of(code)}"
    qualified: str = getattr(code, "co_qualname", function.__qualname__)
    return qualified.rpartition("<locals>.")[2] if qualified.endswith(code.co_name) else code.co_name


def name_of(callback: object) -> Name | None:
    function = programs_function(callback)
    if function is None:
        return None
    installed = "-packages" + os.sep in function.__code__.co_filename
    return Name(f"callback {title_of(function)}", BY_INSTALLED_FUNCTION if installed else routes.BY_FUNCTION)


def of_framework(library: str) -> Name:
    """For work that the framework does for itself, or before it reaches a function of the program's."""
    return Name(f"callback ({library})", BY_FRAMEWORK)
