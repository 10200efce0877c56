"""Has the code of picked functions timed, and writes their listings."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import partial
from itertools import count
from types import CodeType, FunctionType
from typing import NamedTuple

from tbprof.agent import journal
from tbprof.agent.engines.functions import is_profilers
from tbprof.agent.engines.lines import definitions
from tbprof.agent.engines.lines.timer import Figures, LineTimer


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
        """A total can dip for a while, as the cost that is taken off it is an estimate."""
        rows = []
        for line, total in totals.items():
            written = self.written.get(line, Figures())
            hits, time = total.hits - written.hits, max(total.time - written.time, 0)
            if line > 0 and total.hits and (hits or time):
                rows.append((line, hits, time))
                self.written[line] = written.plus(hits, time)
        return rows


class Listings:
    def __init__(self, timer: LineTimer) -> None:
        self._timer = timer
        self._listings: dict[int, _Listing] = {}
        self._next_number = partial(next, count())
        # A framework may compile a script many times, and its author may edit it in between.
        self._numbers_by_text: dict[_Definition, dict[tuple[str, ...], int]] = {}
        # By the id of the original, for as long as that lives: a wrapper's code serves many function objects.
        self._copies: dict[int, tuple[weakref.ref[CodeType], CodeType]] = {}

    def is_timed(self, code: CodeType) -> bool:
        return self._timer.listing_of(code) in self._listings

    def _number(self, code: CodeType, name: str, source: list[str]) -> int:
        definition, text = _Definition(name, code.co_filename, code.co_firstlineno), definitions.text_of(code, source)
        versions = self._numbers_by_text.setdefault(definition, {})
        number = versions.setdefault(tuple(text), self._next_number())
        if number not in self._listings:
            if len(versions) > 1:
                definition = definition._replace(name=f"{name} [version {len(versions)}]")
            self._listings[number] = _Listing(definition, text, definitions.executable_lines(code))
        return number

    def _copy(self, code: CodeType) -> CodeType:
        """Of `code`, and of the code that it defines."""
        constants = (self._copy(one) if type(one) is CodeType else one for one in code.co_consts)
        return code if self.is_timed(code) else code.replace(co_consts=tuple(constants))

    def _time_within(self, code: CodeType, name: str, wanted: Callable[[str], bool], source: list[str]) -> None:
        for child, child_name in definitions.children(code, name):
            self._time_within(child, child_name, wanted, source)
        if definitions.is_listable(code) and wanted(name) and not self.is_timed(code):
            self._timer.time(code, self._number(code, name, source))

    def time_in_module(self, module: CodeType, path: str, wanted: Callable[[str], bool]) -> None:
        """Call before the module runs."""
        self._time_within(module, "", wanted, definitions.read_source(path))

    def time_top_level(self, module: CodeType, path: str) -> None:
        """Call before the module runs."""
        if not self.is_timed(module):
            self._timer.time(module, self._number(module, module.co_name, definitions.read_source(path)))

    def time_function(self, function: FunctionType) -> None:
        """Time this function object from its next call on, with the functions that it defines.

        It gets a copy of its code, as a decorator's wrapper shares that with the wrappers of other functions.
        """
        code = function.__code__
        if self.is_timed(code) or is_profilers(code):
            return
        if id(code) not in self._copies:
            frozen = code.co_filename.startswith("<frozen")
            source = definitions.read_source(function.__globals__.get("__file__", "") if frozen else code.co_filename)
            name = definitions.qualified_name(code, source)
            copy = self._copy(code)
            self._time_within(copy, name, lambda inner: inner == name or not definitions.is_anonymous(inner), source)
            self._copies[id(code)] = weakref.ref(code, partial(self._copies.pop, id(code))), copy
        _, function.__code__ = self._copies[id(code)]

    def drop_all(self) -> None:
        self._listings.clear()
        self._numbers_by_text.clear()
        self._copies.clear()

    def start_from_here(self) -> None:
        """In a forked child, whose parent reports what was counted so far."""
        totals = self._timer.read()
        for number, listing in self._listings.items():
            listing.described, listing.written = False, dict(totals[number])

    def write(self) -> None:
        """Record what is new since the last call."""
        totals = self._timer.read()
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
