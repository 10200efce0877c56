"""Ways to hook the program's libraries that show as little as they can: no new types, and few frames in tracebacks."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, update_wrapper
from types import ModuleType
from typing import Any

from tbprof.agent import labels, quiet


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
    setattr(module, name, stand_in)


def replace_function(owner: object, name: str, replacement: Callable[..., Any]) -> None:
    setattr(owner, name, update_wrapper(replacement, getattr(owner, name)))


def notify(listener: Callable[[Any], None], subject: object) -> None:
    """Call `listener(subject)` under PROFILER. It may end start-up."""
    token = labels.enter(labels.PROFILER)
    try:
        listener(subject)
    finally:
        labels.leave(token)
    if labels.ready and token.old_value in labels.import_tags:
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
    setattr(owner, name, _Announced(getattr(owner, name), listener))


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


def route_application(owner: type, name: str, readers: tuple[str, ...], serve: Callable[..., Any]) -> None:
    """Send calls of the application that a server keeps in attribute `name` through `serve(application, ...)`.

    Only the modules in `readers` see the change. To all other code the attribute is the application itself.
    """
    setattr(owner, name, _Application(name, readers, serve))
