"""Ways to hook the program's libraries that show as little as they can: no new types, and few frames in tracebacks."""

from __future__ import annotations

import _thread
from collections.abc import Callable
from functools import partial, update_wrapper
from opcode import opmap
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

from tbprof.agent import isolation, journal, labels, native, quiet

F = TypeVar("F", bound=Callable[..., Any])

_TAKES_MORE, _IS_COROUTINE = 0x04, 0x80  # of a code object's flags
_ABSENT = object()
_trial = _thread._local()  # `changes`: what `all_or_nothing` would have to put back
_patches: list[_Patch] | None = None  # in the order that they were made. None where they stay for good


# For a wrapper's `except` block. Follow it with a bare `raise`, which adds no frame.
hide_frame = partial(native.extension.hide_frame)


class Moved(Exception):
    """What was to be patched is not as it was in the tested version."""


class _Patch:
    def __init__(self, owner: Any, name: str, value: object) -> None:
        self.owner, self.name, self.value = owner, name, value
        self.before = self._now()
        self.is_out = False

    def _now(self) -> object:
        owner = isolation.programs_own(self.owner) if isinstance(self.owner, ModuleType) else self.owner
        return vars(owner).get(self.name, _ABSENT)

    def take_out(self) -> None:
        """One that the program has built on stays."""
        if self._now() is self.value:
            self.is_out = True
            if self.before is _ABSENT:
                delattr(self.owner, self.name)
            else:
                setattr(self.owner, self.name, self.before)

    def put_back(self) -> None:
        if self.is_out and self._now() is self.before:
            self.is_out = False
            setattr(self.owner, self.name, self.value)
        elif self.is_out:
            place = f"{getattr(self.owner, '__name__', '')}.{self.name}"
            journal.note("hook", f"The program has replaced {place}, so work that goes through it may be missing.")


def assign(owner: object, name: str, value: object) -> None:
    """setattr, which `all_or_nothing` and `undo` can take back."""
    patch = _Patch(owner, name, value)
    setattr(owner, name, value)
    getattr(_trial, "changes", []).append(patch)
    # None is the default of an attribute of ours. It costs nothing, and a wrapper that is running may still read it.
    if _patches is not None and value is not None:
        _patches.append(patch)


def keep_undoable() -> None:
    """Remember every patch from now on, for `undo`."""
    global _patches
    _patches = []


def is_late() -> bool:
    """Whether the program can be in the middle of a call of what is being patched."""
    return _patches is not None


def undo() -> None:
    for patch in reversed(_patches or ()):
        patch.take_out()


def redo() -> None:
    for patch in _patches or ():
        patch.put_back()


def all_or_nothing(hook: Callable[[Any], None], module: object) -> None:
    """Call `hook(module)`. If it raises, put back what it has changed through this module."""
    outer = getattr(_trial, "changes", [])
    changes: list[_Patch] = []
    _trial.changes = changes
    try:
        hook(module)
    except BaseException:
        for patch in reversed(changes):
            patch.take_out()
            patch.is_out = False  # for good
        raise
    finally:
        _trial.changes = outer


def replace_builtin(module: ModuleType, name: str, replacement: Callable[..., Any]) -> None:
    """Put `replacement` in a builtin's place. Like the builtin, it pickles by name and never binds as a method."""
    original = getattr(module, name)
    behaviour = {
        "__call__": staticmethod(replacement),
        "__reduce__": lambda self: name,
        "__repr__": lambda self: repr(original),
    }
    stand_in = update_wrapper(type(type(original).__name__, (), behaviour)(), original)
    stand_in.__module__ = module.__name__
    assign(module, name, stand_in)


def replace_function(owner: object, name: str, replacement: Callable[..., Any]) -> None:
    assign(owner, name, update_wrapper(replacement, getattr(owner, name)))


def is_async(function: Any) -> bool:
    return bool(getattr(getattr(function, "__code__", None), "co_flags", 0) & _IS_COROUTINE)


def _can_stand_in(ours: CodeType, theirs: CodeType) -> bool:
    if theirs.co_flags & _TAKES_MORE and theirs.co_argcount <= 1:  # another tool's wrapper, which tells nothing
        return True
    if ours.co_flags & _IS_COROUTINE and not theirs.co_flags & _IS_COROUTINE:
        return False
    named = slice(ours.co_posonlyargcount, ours.co_argcount)
    if ours.co_varnames[named] != theirs.co_varnames[: theirs.co_argcount][named]:
        return False
    if ours.co_flags & _TAKES_MORE:
        return ours.co_argcount <= theirs.co_argcount
    return (ours.co_argcount, ours.co_kwonlyargcount) == (theirs.co_argcount, theirs.co_kwonlyargcount)


def replaces(owner: object, name: str) -> Callable[[F], F]:
    """Put the decorated function in the place of `owner.name`, if the parameters that it names are still there."""

    def replace(replacement: F) -> F:
        original = getattr(owner, name)
        if isinstance(original, FunctionType) and not _can_stand_in(replacement.__code__, original.__code__):
            raise Moved(f"{original.__qualname__} has another signature")
        replace_function(owner, name, replacement)
        return replacement

    return replace


def notify(listener: Callable[[Any], None], subject: object) -> None:
    """Call `listener(subject)` under PROFILER. It may end start-up."""
    token = labels.enter(labels.PROFILER)
    try:
        listener(subject)
    finally:
        labels.leave(token)
    if labels.ready and labels.is_import(token.old_value):
        # A module that serves as it is imported never finishes its import.
        labels.enter(labels.BASE)


class _Announced:
    def __init__(self, method: Any, listener: Callable[[Any], None]) -> None:
        self._method = method
        self._listener = listener

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is not None:
            notify(self._listener, instance)
        return self._method.__get__(instance, owner)


def before_method(owner: type, name: str, listener: Callable[[Any], None]) -> None:
    """Call `listener(instance)`, under PROFILER, when the method is looked up, so that no frame stays while it runs."""
    assign(owner, name, _Announced(getattr(owner, name), listener))


class _Application:
    def __init__(self, name: str, readers: tuple[str, ...], serve: Callable[..., Any]) -> None:
        self._name = name
        self._readers = readers
        self._serve = serve

    def __set__(self, instance: object, application: object) -> None:
        instance.__dict__[self._name] = application

    def __delete__(self, instance: object) -> None:
        del instance.__dict__[self._name]

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None or self._name not in instance.__dict__:
            raise AttributeError(self._name)
        application = instance.__dict__[self._name]
        if quiet.starts_with(quiet.lookup(quiet.get_frame(1).f_globals, "__name__", ""), self._readers):
            return partial(self._serve, application)
        return application


def _sets_attribute(code: CodeType, name: str) -> bool:
    instructions = zip(code.co_code[::2], code.co_code[1::2], strict=True)
    return name in code.co_names and (opmap["STORE_ATTR"], code.co_names.index(name) % 256) in instructions


def route_application(owner: type, name: str, readers: tuple[str, ...], serve: Callable[..., Any]) -> None:
    """Send calls of the application that a server keeps in attribute `name` through `serve(application, ...)`.

    Only the modules in `readers` see the change. To all other code the attribute is the application itself.
    """
    methods = [member for base in owner.__mro__ for member in vars(base).values() if isinstance(member, FunctionType)]
    if not any(_sets_attribute(method.__code__, name) for method in methods):
        raise Moved(f"{owner.__name__} keeps no {name}")
    assign(owner, name, _Application(name, readers, serve))
