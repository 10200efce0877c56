"""The words that may stand in a route's name: those that the application's own code and routing tables have.

They are found once for each application, by following its references. None of the program's code runs for that.
"""

from __future__ import annotations

import os
import re
import sys
from _weakref import ref
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from gc import get_referents
from itertools import chain, count, filterfalse, islice, pairwise
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from tbprof.agent import labels, quiet
from tbprof.recording.masking import source

_MOST_OBJECTS = 20_000
_MOST_ITEMS = 5_000  # of one container. A larger one holds data
_LONGEST_PATTERN = 300
_MOST_SEARCHES = 200  # a program may make a new application for each request
_CONTAINERS = (list, tuple, set, frozenset)
_WRAPPERS = ("method", "cell", "partial", "staticmethod", "classmethod", "Pattern", "SimpleNamespace", "mappingproxy")
_PREFIX_OPTION = re.compile(r"--(root[-_]path|(url[-_]|path[-_])?prefix)")
_OWN_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_id = partial(id)

words: set[str] = set()
_frameworks: tuple[type, ...] = ()
_searched: dict[
    int, tuple[bool, object]
] = {}  # by an application's id: whether it has a framework, and a weak reference
_searches = count()


def add(text: str) -> None:
    """`text` is known to be a pattern or a prefix that the program was set up with."""
    words.update(source.words_of(text))


def add_framework(application_class: type) -> None:
    """Its instances name their requests after their own patterns, so they need not be searched."""
    global _frameworks
    _frameworks += (application_class,)


def add_table(application: object, paths: Iterable[str]) -> None:
    """These are all the paths that `application` serves, so it need not be searched."""
    add(" ".join(paths))
    _remember(application, False)


def _remember(application: object, found_framework: bool) -> None:
    """Until the application is freed, as another may then get its id."""
    key = id(application)
    reference = ref(application, partial(_searched.pop, key)) if type(application).__weakrefoffset__ else None
    _searched[key] = found_framework, reference


def _owner(application: Any) -> object:
    return application.__self__ if application.__class__ is MethodType else application


def is_framework(application: object) -> bool:
    return quiet.is_instance(_owner(application), _frameworks)


def has_framework(application: object) -> bool:
    """Whether `application` is a framework's, or wraps one. The first time, this learns its words."""
    owner = _owner(application)
    if known := quiet.lookup(_searched, _id(owner)):
        return known[0]  # type: ignore[no-any-return]
    token = labels.enter(labels.PROFILER)
    try:
        found = _Search().learn(application) if next(_searches) < _MOST_SEARCHES else is_framework(owner)
        _remember(owner, found)
        return found
    finally:
        labels.leave(token)


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from _codes(constant)


def _texts(constants: Iterable[object]) -> Iterator[str]:
    for constant in constants:
        if type(constant) is str:
            yield constant
        elif type(constant) is tuple or type(constant) is frozenset:
            yield from _texts(constant)


def _is_standard(owner: type) -> bool:
    module = type.__dict__["__module__"].__get__(owner)
    return type(module) is str and module.partition(".")[0] in sys.stdlib_module_names


class _Search:
    def __init__(self) -> None:
        self._found_framework = False
        self._in_code: set[str] = set()
        self._in_tables: set[str] = set()
        self._files: set[str] = set()

    def learn(self, application: object) -> bool:
        waiting, seen = deque([application]), {id(application): application}
        while waiting:
            try:
                members = list(self._members(waiting.popleft()))
            except (AttributeError, RuntimeError):  # a class with no module, or a table that another thread changed
                continue
            for member in members:
                if type(member) is str:
                    if len(member) <= _LONGEST_PATTERN and "/" in member:
                        self._in_tables.add(member)
                elif id(member) not in seen and len(seen) < _MOST_OBJECTS:
                    seen[id(member)] = member
                    waiting.append(member)
        add(" ".join(self._in_code))
        if not self._found_framework:
            self._learn_first_segments()
        # A table may be a cache or a list of sessions. Only what the programmer typed counts.
        if unproven := source.words_of(" ".join(self._in_tables)) - words:
            words.update(unproven & source.words_in(self._files.union(source.own_files())))
        return self._found_framework

    def _learn_first_segments(self) -> None:
        """A handler's last branch names no path, but its file or the main script may, in a link or a test."""
        script = getattr(sys.modules.get("__main__"), "__file__", None) or ""
        for path in filterfalse(source.is_installed, {*self._files, script}):
            words.update(first for first, *_ in source.typed_paths(path) if source.is_plain(first))

    def _members(self, found: Any) -> Iterable[object]:
        kind = type(found)
        if kind is FunctionType:
            return self._used_by(found)
        if issubclass(kind, _frameworks):
            self._found_framework = True
            settings = getattr(found, "__dict__", {})
            self._in_code.update(_texts([settings.get("root_path")]))  # FastAPI's
            return [settings.get("wsgi_app")]  # where Flask keeps its middleware and mounts
        if issubclass(kind, dict):
            return self._entries(list(islice(dict.items(found), _MOST_ITEMS)))
        for container in _CONTAINERS:
            if issubclass(kind, container):
                return self._row(list(islice(container.__iter__(found), _MOST_ITEMS)))
        if issubclass(kind, type):
            return () if _is_standard(found) else [*self._entries(list(vars(found).items())), *found.__bases__]
        # The standard library's other objects lead to sockets, loops and frames, and so to requests.
        return () if _is_standard(kind) and kind.__name__ not in _WRAPPERS else get_referents(found)

    def _entries(self, items: list[tuple[object, object]]) -> Iterable[object]:
        self._in_tables.update(key for key, value in items if type(key) is str and callable(value))
        return chain.from_iterable(items)

    def _row(self, items: list[object]) -> Iterable[object]:
        if any(map(callable, items)):
            self._in_tables.update(item for item in items if type(item) is str)
        return items

    def _used_by(self, function: FunctionType) -> Iterator[object]:
        path = function.__code__.co_filename
        yield from (*(function.__closure__ or ()), function.__defaults__, vars(function).get("__wrapped__"))
        if source.is_standard(path) or path.startswith(_OWN_FOLDER):
            return
        if self._found_framework and source.is_installed(path):  # only mounts are still wanted
            return
        self._files.add(path)
        # A dispatcher may look a handler up by its name, as in `page_about`.
        self._in_code.update((function.__name__, function.__name__.partition("_")[2]))
        for code in _codes(function.__code__):
            self._in_code.update(_texts(code.co_consts))
            if "globals" in code.co_names:
                yield from (used for used in list(function.__globals__.values()) if type(used) is FunctionType)
            for name in code.co_names:
                used = function.__globals__.get(name)
                yield used
                if type(used) is ModuleType:
                    # With getattr, any of a module's functions may be the handler.
                    dispatches = "getattr" in code.co_names and not source.is_standard(vars(used).get("__file__") or "")
                    yield from map(vars(used).get, list(vars(used)) if dispatches else code.co_names)


def _add_configured_prefixes() -> None:
    add(os.environ.get("SCRIPT_NAME", ""))
    for option, value in pairwise(part for word in sys.orig_argv for part in word.split("=", 1)):
        if _PREFIX_OPTION.fullmatch(option):
            add(value)


_add_configured_prefixes()
