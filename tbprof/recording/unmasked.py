"""Masks what tbprof 0.1 recorded unmasked: paths, command lines and the names of threads. Figures are not touched.

Such a recording does not say which of its names are a framework's patterns, so a first pass gathers the evidence.
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from tbprof.model.columns import PackedRows
from tbprof.recording.masking import commands, source, thread_names, urls
from tbprof.recording.masking.renaming import Renaming
from tbprof.recording.records import Record, read_records

_REQUEST = re.compile(r"(\S+) (.*)", re.DOTALL)
_NO_REQUEST = ("rerun ", "callback ", urls.OTHER)
_TARGET = re.compile(r"((?:TensorBoard[^(]*|\S+ )\((?:installed|source|runfiles|Bazel build) in .*?\))( .*)?", re.S)
_ATTACHED = re.compile(r"(process \d+ \()(.*)\)", re.DOTALL)
_CLIENTS_PART = re.compile(r"[^/]*(;|\w@\w)[^/]*")  # in a mount's prefix, or passed over by the server
_EXCEPTION = re.compile(r"(\w*(?:Error|Exception))\(.*\)", re.DOTALL)
_WORD = re.compile(r"[A-Z][a-z]+(?=[A-Z])|[^\W_]+")  # CamelCase is several words
_ANSWERED = frozenset([101, *range(200, 300), 304, 500])
_OWN_ROLES = ("main", "main (thread)", "thread", "(started from C)", "(other)", "Reloader", "")
# Where each kind of record has a thread's role, and where a route: the field, and the columns of its rows.
_ROLES = {
    "threads": ("rows", [1]),
    "requests": ("rows", [1]),
    "calls": ("rows", [0]),
    "gil_holders": ("rows", [1, 3]),
    "stacks": ("nodes", [3]),
    "held": ("nodes", [3]),
}
_ROUTES = {"requests": ("rows", [2]), "queries": ("rows", [0])}


class Masker:
    def __init__(self, folder: str, files: Iterable[Path]) -> None:
        """`folder` is where the run's command was given."""
        self._folder = folder
        self._functions: set[tuple[str, str]] = set()
        self._patterns: set[str] = set()  # without methods
        self._finished: set[str] = set()
        self._threads: set[str] = set()
        self._answered: set[str] = set()
        self._is_tensorboard = False
        for path in files:
            self._gather(path)
        # These two answer only what is in their tables, unless Tornado hosts another application.
        is_tornado = self._ran("tornado/web.py", "_execute") and not self._ran("tornado/wsgi.py", "__call__")
        if self._is_tensorboard or is_tornado:
            self._patterns |= self._answered
        self._routes = Renaming(self._mask_route, self._finished, (urls.NO_ROUTE, urls.BEFORE_ROUTING))
        self._roles = Renaming(self._mask_role, self._threads)

    def _ran(self, file: str, function: str) -> bool:
        return any(path.endswith(file) and name.endswith(function) for name, path in self._functions)

    def _gather(self, path: Path) -> None:
        names: dict[int, str] = {}
        served: set[tuple[int, str]] = set()
        for _, record in read_records(path):
            if record["type"] == "functions":
                self._functions.update((name, file) for name, file, *_ in record["rows"])
            elif record["type"] == "activity":
                names[record["tag"]] = record["route"]
            elif record["type"] == "threads":
                self._threads.update(role for _, role in record["rows"])
            elif record["type"] == "mark":
                self._is_tensorboard |= record["name"] == "tensorboard"
            elif record["type"] == "served":
                served.add((record["tag"], record["route"]))
            elif record["type"] == "requests":
                self._finished.update(row[2] for row in record["rows"])
                self._answered.update(_path(row[2]) for row in record["rows"] if row[5] in _ANSWERED)
        # A request took its path for a name at first, and then its pattern, which has a tag of its own.
        tags = Counter(name for tag, name in served if tag in names)
        self._patterns.update(_path(name) for name, count in tags.items() if count > 1)

    @cached_property
    def _words_in_code(self) -> set[str]:
        texts = {text for name, path in self._functions for text in (name, *path.split("/")[-2:])}
        texts.update(*map(thread_names.typed_in, self._own_files))
        return {word.lower() for word in _WORD.findall(" ".join(texts))}

    @cached_property
    def _own_files(self) -> list[str]:
        return [path for path in {path for _, path in self._functions} if not re.search("-packages/|/lib/python", path)]

    @cached_property
    def _path_words(self) -> set[str]:
        typed = (word for path in self._own_files for segments in source.typed_paths(path) for word in segments)
        functions = (name.rpartition(".")[2] for name, _ in self._functions)
        return {*filter(source.is_plain, (*typed, *functions)), *"/".join(self._patterns).split("/")}

    def _mask_route(self, name: str) -> str:
        request = _REQUEST.fullmatch(name)
        if request is None or name.startswith(_NO_REQUEST):
            return name
        method, path = urls.known_method(request[1]), request[2]
        if path in self._patterns and (name in self._finished or method == "WS"):
            return f"{method} {_CLIENTS_PART.sub(urls.VALUE, path)}"
        if name not in self._finished and method != "WS":
            return urls.BEFORE_ROUTING
        if self._patterns and path not in self._answered:
            return urls.NO_ROUTE
        # What comes first and has an id after it says what the id is of.
        collection = re.match(rf"/([a-z]+)/{urls.VALUE}", path) if path in self._answered else None
        words = self._path_words | set(filter(source.is_plain, collection.groups() if collection else ()))
        return f"{method} {urls.mask_path(path, words)}"

    def _mask_role(self, role: str) -> str:
        if role in _OWN_ROLES or any(role in name.split(".") for name, _ in self._functions):
            return role
        known = self._words_in_code
        unknown = next((word for word in _WORD.finditer(role) if word[0].lower() not in known), None)
        if unknown is None:
            return role
        return re.sub(r"[\W_]+\Z", "", role[: unknown.start()]) or "thread"

    def _mask_target(self, target: str) -> str:
        if attached := _ATTACHED.fullmatch(target):
            return f"{attached[1]}{commands.mask_spaced(attached[2], self._folder)})"
        if named := _TARGET.fullmatch(target):
            return named[1] + commands.mask_line("program" + (named[2] or ""), self._folder).removeprefix("program")
        return commands.mask_line(target, self._folder)

    def mask(self, record: Record) -> None:
        kind = record["type"]
        for places, renaming in ((_ROLES, self._roles), (_ROUTES, self._routes)):
            field, columns = places.get(kind, ("", ()))
            if isinstance(rows := record.get(field, ()), PackedRows):  # its only texts are in that column
                rows.texts[:] = [renaming[text] for text in rows.texts]
                continue
            for column in columns:
                for row in rows:
                    row[column] = renaming[row[column]]
        if kind in ("activity", "served"):
            record["route"] = self._routes[record["route"]]
        elif kind == "run":
            record["target"] = self._mask_target(record["target"])
            record["again"] = commands.mask_own_arguments(record.get("again", []), self._folder)
        elif kind == "observed":
            record["command"] = commands.mask_spaced(record["command"], self._folder)
        elif kind == "process":
            record["argv"] = commands.mask_words(record["argv"], self._folder)
        elif kind == "note" and record["topic"] == "traffic":
            record["text"] = urls.mask_requests_in(_EXCEPTION.sub(r"\1", record["text"]), self._path_words)
        elif kind == "note":
            record["text"] = _EXCEPTION.sub(r"\1", record["text"])


def _path(name: str) -> str:
    return name.partition(" ")[2]
