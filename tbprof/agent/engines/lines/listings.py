"""Swaps timed copies in for the code of picked functions, and writes their listings."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from types import CodeType, FunctionType

from tbprof.agent import journal
from tbprof.agent.engines.functions import is_profilers
from tbprof.agent.engines.lines import definitions
from tbprof.agent.engines.lines.tracer import Figures, Key, LineTracer

_set_item = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.py_object)(
    ("PyTuple_SetItem", ctypes.pythonapi)
)
_add_reference = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", ctypes.pythonapi))


def _replace_constant(code: CodeType, index: int, replacement: CodeType) -> None:
    """The one way to change a module that is about to run. The call takes a reference, and wants an unshared tuple."""
    _add_reference(replacement)
    _set_item(id(code.co_consts), index, replacement)


class _Listing:
    def __init__(self, name: str, code: CodeType, source: list[str]) -> None:
        self.name = name
        self.code = code
        self.text = definitions.text_of(code, source)
        self.described = False
        self.written: Figures = {}


class Listings:
    def __init__(self, tracer: LineTracer) -> None:
        self._tracer = tracer
        self._listings: dict[Key, _Listing] = {}
        # By identity, as code from different files can compare equal. Holding the original keeps its id from reuse.
        self._copies: dict[int, tuple[CodeType, CodeType]] = {}
        self._timed: dict[int, CodeType] = {}

    def is_timed(self, code: CodeType) -> bool:
        return id(code) in self._timed

    def name_of(self, code: CodeType) -> str | None:
        listing = self._listings.get(self._tracer.key_of(code))
        return None if listing is None else listing.name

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
            copy = self._tracer.timed_copy(copy)
            self._timed[id(copy)] = copy
            self._listings.setdefault(self._tracer.key_of(copy), _Listing(name, copy, source))
        return copy

    def time_in_module(self, module: CodeType, path: str, wanted: Callable[[str], bool]) -> None:
        """Call before the module runs."""
        source = definitions.read_source(path)
        for index, child, name in list(definitions.children(module, "")):
            copy = self._rebuilt(child, name, wanted, source)
            if copy is not child:
                _replace_constant(module, index, copy)

    def time_function(self, function: FunctionType) -> None:
        """Time this function object from its next call on, with the functions that it defines."""
        code = function.__code__
        if self.is_timed(code) or is_profilers(code):
            return
        if id(code) not in self._copies:
            frozen = code.co_filename.startswith("<frozen")
            source = definitions.read_source(function.__globals__.get("__file__", "") if frozen else code.co_filename)
            name = definitions.qualified_name(code, source)
            self._copies[id(code)] = code, self._rebuilt(code, name, lambda name: True, source)
        function.__code__ = self._copies[id(code)][1]

    def drop_all(self) -> None:
        self._listings.clear()
        self._timed.clear()
        self._copies.clear()

    def start_from_here(self) -> None:
        """In a forked child, whose parent reports what was counted so far."""
        totals = self._tracer.read()
        for key, listing in self._listings.items():
            listing.described, listing.written = False, totals.get(key, {})

    def write(self, under_way: list[tuple[CodeType, int, int]]) -> None:
        """Record what is new since the last call, and one hit for each code, line and time in `under_way`."""
        totals = self._tracer.read()
        for code, line, time in under_way:
            figures = totals.setdefault(self._tracer.key_of(code), {})
            hits, spent = figures.get(line, (0, 0))
            figures[line] = hits + 1, spent + time
        for key, listing in list(self._listings.items()):
            rows = []
            for line, (hits, time) in totals.get(key, {}).items():
                old_hits, old_time = listing.written.get(line, (0, 0))
                if hits > old_hits and line > 0:
                    rows.append((line, hits - old_hits, max(time - old_time, 0)))
            if rows or not listing.described:
                journal.add(
                    "listing",
                    name=listing.name,
                    path=listing.code.co_filename,
                    line=listing.code.co_firstlineno,
                    source=[] if listing.described else listing.text,
                    executable=[] if listing.described else definitions.executable_lines(listing.code),
                    rows=rows,
                )
            listing.described, listing.written = True, totals.get(key, {})
