"""Swaps timed copies in for the code of picked functions, and writes their listings."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable, Iterable
from functools import partial
from itertools import count
from types import CodeType, FunctionType
from typing import NamedTuple

from tbprof.agent import journal
from tbprof.agent.engines.functions import is_profilers
from tbprof.agent.engines.lines import definitions
from tbprof.agent.engines.lines.tracer import Figures, LineTracer

_set_item = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.py_object)(
    ("PyTuple_SetItem", ctypes.pythonapi)
)
_add_reference = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", ctypes.pythonapi))


def _replace_constant(code: CodeType, index: int, replacement: CodeType) -> None:
    """The one way to change a module that is about to run. The call takes a reference, and wants an unshared tuple."""
    _add_reference(replacement)
    _set_item(id(code.co_consts), index, replacement)


class LineUnderWay(NamedTuple):
    listing: int
    line: int
    time: int


class _Definition(NamedTuple):
    name: str
    path: str
    line: int


class _Listing:
    def __init__(self, definition: _Definition, text: list[str], executable: list[int]) -> None:
        self.definition = definition
        self.text = text
        self.executable = executable
        self.described = False
        self.written: dict[int, Figures] = {}

    def take_new_rows(self, totals: dict[int, Figures]) -> list[tuple[int, int, int]]:
        """A recursive call's time is taken off before the calling line's is added, so a total can dip meanwhile."""
        rows = []
        for line, total in totals.items():
            written = self.written.get(line, Figures())
            hits, time = total.hits - written.hits, max(total.time - written.time, 0)
            if line > 0 and total.hits and (hits or time):
                rows.append((line, hits, time))
                self.written[line] = written.plus(hits, time)
        return rows


class Listings:
    def __init__(self, tracer: LineTracer) -> None:
        self._tracer = tracer
        self._listings: dict[int, _Listing] = {}
        self._next_number = partial(next, count())
        # A framework may compile a script many times, and its author may edit it in between.
        self._numbers_by_text: dict[_Definition, dict[tuple[str, ...], int]] = {}
        # By the id of the original, for as long as that lives: a wrapper's code serves many function objects.
        self._copies: dict[int, tuple[weakref.ref[CodeType], CodeType]] = {}

    def is_timed(self, code: CodeType) -> bool:
        return self._tracer.listing_of(code) in self._listings

    def name_of(self, listing: int | None) -> str | None:
        return self._listings[listing].definition.name if listing in self._listings else None

    def _number(self, code: CodeType, name: str, source: list[str]) -> int:
        definition, text = _Definition(name, code.co_filename, code.co_firstlineno), definitions.text_of(code, source)
        versions = self._numbers_by_text.setdefault(definition, {})
        number = versions.setdefault(tuple(text), self._next_number())
        if number not in self._listings:
            if len(versions) > 1:
                definition = definition._replace(name=f"{name} [version {len(versions)}]")
            self._listings[number] = _Listing(definition, text, definitions.executable_lines(code))
        return number

    def _rebuilt(self, code: CodeType, name: str, wanted: Callable[[str], bool], source: list[str]) -> CodeType:
        """`code`, or a copy if it or a function inside it is wanted."""
        if self.is_timed(code):
            return code
        constants, copy = list(code.co_consts), code
        for index, child, child_name in definitions.children(code, name):
            constants[index] = self._rebuilt(child, child_name, wanted, source)
        if any(new is not old for new, old in zip(constants, code.co_consts, strict=True)):
            copy = code.replace(co_consts=tuple(constants))
        if definitions.is_listable(code) and wanted(name):
            copy = self._tracer.timed_copy(copy, self._number(code, name, source))
        return copy

    def time_in_module(self, module: CodeType, path: str, wanted: Callable[[str], bool]) -> None:
        """Call before the module runs."""
        source = definitions.read_source(path)
        for index, child, name in list(definitions.children(module, "")):
            copy = self._rebuilt(child, name, wanted, source)
            if copy is not child:
                _replace_constant(module, index, copy)

    def time_top_level(self, module: CodeType, path: str) -> None:
        """Call before the module runs."""
        if not self.is_timed(module):
            self._tracer.time_in_place(module, self._number(module, module.co_name, definitions.read_source(path)))

    def time_function(self, function: FunctionType) -> None:
        """Time this function object from its next call on, with the functions that it defines."""
        code = function.__code__
        if self.is_timed(code) or is_profilers(code):
            return
        if id(code) not in self._copies:
            frozen = code.co_filename.startswith("<frozen")
            source = definitions.read_source(function.__globals__.get("__file__", "") if frozen else code.co_filename)
            name = definitions.qualified_name(code, source)
            copy = self._rebuilt(code, name, lambda inner: inner == name or not definitions.is_anonymous(inner), source)
            if copy is code:
                return
            self._copies[id(code)] = weakref.ref(code, partial(self._copies.pop, id(code))), copy
        _, function.__code__ = self._copies[id(code)]

    def drop_all(self) -> None:
        self._listings.clear()
        self._numbers_by_text.clear()
        self._copies.clear()

    def start_from_here(self) -> None:
        """In a forked child, whose parent reports what was counted so far."""
        totals = self._tracer.read()
        for number, listing in self._listings.items():
            listing.described, listing.written = False, dict(totals[number])

    def write(self, under_way: Iterable[LineUnderWay] = ()) -> None:
        """Record what is new since the last call, and one hit for each line in `under_way`."""
        totals = self._tracer.read()
        for number, line, time in under_way:
            totals[number][line] = totals[number][line].plus(1, time)
        for number, listing in list(self._listings.items()):
            rows = listing.take_new_rows(totals[number])
            if rows or not listing.described:
                journal.add(
                    "listing",
                    **listing.definition._asdict(),
                    source=[] if listing.described else listing.text,
                    executable=[] if listing.described else listing.executable,
                    rows=rows,
                    corrected=True,
                )
            listing.described = True
