"""Finds the functions that were asked for, before their first call."""

from __future__ import annotations

import builtins
import gc
import os
import sys
from functools import partial
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple, TypeVar

from tbprof.agent import journal
from tbprof.agent.engines.lines import definitions, lookup
from tbprof.agent.engines.lines.listings import Listings
from tbprof.agent.imports import when_imported
from tbprof.agent.patching import replace_function
from tbprof.agent.process import audits, privileges
from tbprof.recording import held_files
from tbprof.recording.writer import Writer

T = TypeVar("T")


def _plain(name: str) -> str:
    return name.replace(".<locals>", "")


class Pick(NamedTuple):
    text: str  # as the user gave it
    module: str  # a module's name, or a file's absolute path
    name: str  # empty for the whole module

    def takes(self, name: str) -> bool:
        """Whether this pick covers the function. It covers nested functions too, and a lambda's covers the one around
        it.
        """
        name, own = _plain(name), _plain(self.name)
        if definitions.is_anonymous(name):
            return name == own
        if definitions.is_anonymous(own):
            return own.startswith(f"{name}.<")
        return not own or f"{name}.".startswith(f"{own}.")


class Picker:
    def __init__(self, listings: Listings, picks: list[Pick], guessed: bool, outcomes_path: str) -> None:
        self._listings = listings
        self._picks = picks
        self._guessed = guessed
        self._outcomes_path = outcomes_path
        self._seen: set[Pick] = set()
        self._found: set[Pick] = set()
        self._told: set[tuple[object, ...]] = set()

    def install(self) -> None:
        builtins.profile = self.profile  # type: ignore[attr-defined]
        when_imported("line_profiler", lambda module: module.profile._kernprof_overwrite(self.profile))
        when_imported("functools", self._watch_wrappers)
        for pick in self._picks:
            if pick.module != lookup.MAIN:
                when_imported(pick.module, partial(self._after_import, pick))
        if self._picks:
            audits.on_event("exec", self._on_exec)
        privileges.watch(partial(held_files.hold, self._outcomes_path))
        self._tell("started")

    def stop(self) -> None:
        self._picks = []

    def _tell(self, kind: str, **fields: object) -> None:
        """Report to the runner, which decides whether a pick has failed, as any process may be the one to find it."""
        outcomes = Writer(self._outcomes_path)
        outcomes.add(kind, **fields)
        outcomes.flush()

    def _report(self, pick: Pick, found: bool, names: list[str], *, final: bool) -> None:
        self._seen.add(pick)
        # A framework runs its script again for each click.
        outcome = (pick, found, tuple(names), final)
        if pick not in self._found and outcome not in self._told:
            self._told.add(outcome)
            self._tell("pick", text=pick.text, found=found, names=[] if found else names, final=final)
        if found:
            self._found.add(pick)

    def report_modules(self) -> None:
        """Report the imported modules, so that the runner can suggest some in place of one that was never imported."""
        if not self._guessed and not self._seen.issuperset(self._picks):
            self._tell("modules", names=[name for name in list(sys.modules) if isinstance(name, str)])

    def profile(self, subject: T) -> T:
        """The bare `@profile`. It adds no wrapper, so it can go anywhere among other decorators."""
        if self._guessed:
            self._guessed, self._picks = False, []
            self._listings.drop_all()
            self._tell("decorated")
        for function in lookup.functions_behind(subject):
            self._listings.time_function(function)
        return subject

    def _on_exec(self, _: object, arguments: tuple[Any, ...]) -> None:
        # Scripts, -m and imports all pass here, with their code compiled and not yet run.
        (code,) = arguments
        if type(code) is CodeType and code.co_name == "<module>":
            try:
                self._before_module(code, sys._getframe().f_back)
            except Exception as error:
                journal.note("lines", f"The lines of {code.co_filename} could not be timed: {type(error).__name__}")

    def _before_module(self, code: CodeType, caller: FrameType | None) -> None:
        path, namespace = code.co_filename, lookup.globals_to_run_in(code, caller)
        if path.startswith("<frozen"):
            path = namespace.get("__file__") or path
        elif path.startswith("<") and not namespace:
            return
        names = lookup.module_names(path, namespace) | {code.co_filename, os.path.abspath(path)}
        if any(pick.module.startswith("/") for pick in self._picks):
            names.add(os.path.realpath(path))
        picks = [pick for pick in self._picks if pick.module in names]
        if not picks:
            return
        defined = list(definitions.function_names(code))
        self._listings.time_in_module(code, path, lambda name: any(pick.takes(name) for pick in picks))
        for pick in picks:
            found = any(map(pick.takes, defined))
            # A script that a framework runs for each click does its work at the top level.
            is_work = not pick.name and lookup.is_run_by_framework(caller, namespace)
            if is_work or pick.name == definitions.TOP_LEVEL:
                self._listings.time_top_level(code, path)
                found = True
            self._report(pick, found, [*defined, definitions.TOP_LEVEL], final=lookup.is_main(namespace))

    def _after_import(self, pick: Pick, module: ModuleType) -> None:
        """The source does not show inherited methods, imported names, or wrappers that do not use functools.wraps."""
        if pick not in self._picks:
            return
        functions = list(lookup.functions_behind(lookup.look_up(module, pick.name))) if pick.name else []
        names = [name for name, value in vars(module).items() if callable(value)]
        if pick not in self._seen:  # it was imported before the agent started
            own = [f for f in gc.get_objects() if type(f) is FunctionType and f.__globals__ is vars(module)]
            functions += [function for function in own if pick.takes(function.__qualname__)]
            names += [function.__qualname__ for function in own]
        for function in functions:
            self._listings.time_function(function)
        self._report(pick, any(self._listings.is_timed(f.__code__) for f in functions), names, final=True)

    def _watch_wrappers(self, functools: Any) -> None:
        original = functools.update_wrapper

        def update_wrapper(wrapper: Any, wrapped: Any, *args: Any, **keywords: Any) -> Any:
            updated = original(wrapper, wrapped, *args, **keywords)
            if any(self._listings.is_timed(function.__code__) for function in lookup.functions_behind(wrapped)):
                for function in lookup.functions_behind(wrapper):
                    self._listings.time_function(function)
            return updated

        replace_function(functools, "update_wrapper", update_wrapper)
