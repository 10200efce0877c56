"""`tbprof sample`: drives the C sampler, and saves its tree as the server runs."""

from __future__ import annotations

import sys
from _weakref import ref
from types import CodeType
from typing import Any

from tbprof.agent import accounts, journal, labels, native, quiet, threads
from tbprof.agent.engines import functions, recorder
from tbprof.agent.engines.engine import Engine, Settings, Unavailable
from tbprof.agent.engines.recorder import extension
from tbprof.agent.engines.sample import opcodes
from tbprof.recording.writer import GIL_WAITS, PROCESS, STATEMENTS, UNIT_TIME

_OPCODES = opcodes.kinds()
_CANNOT_PEEK = (
    "A sandbox forbids the system call process_vm_readv here. Without it, the time of an operator can go to the line "
    "or the function that follows it, and waits do not name the compiled function that they are in."
)


class SampleEngine(Engine):
    knows = frozenset({PROCESS, UNIT_TIME, STATEMENTS, GIL_WAITS})
    starts_late = True

    def __init__(self, settings: Settings) -> None:
        self._interval: int = settings["interval"]
        self._max_stacks: int = settings["max_stacks"]
        self._roles: dict[int | None, str] = {}
        self._greenlets: dict[int, tuple[ref[Any], object]] = {}

    def _find_roles(self) -> None:
        self._roles.clear()
        self._roles.update([(None, threads.FOREIGN), *threads.known_roles().items()])

    def start(self) -> None:
        self._find_roles()
        self._default_tag = labels.default_tag()
        extension.set_default_tag(self._default_tag)
        self._can_peek = extension.start_sampler(
            **recorder.settings(self._max_stacks), roles=self._roles, opcodes=_OPCODES, interval=self._interval
        )
        if sys.version_info < (3, 11):
            for code, name in functions.named_code():
                extension.name_code(code, name)
        accounts.keep_with(extension)
        self._begin_file()

    def _begin_file(self) -> None:
        self._told: set[str] = set()
        if not self._can_peek:
            journal.note("sampling", _CANNOT_PEEK)

    def stop(self) -> None:
        extension.stop()

    def restart_in_child(self) -> None:
        self._find_roles()
        extension.reset()
        self._begin_file()

    def release(self) -> None:
        self._greenlets.clear()
        extension.forget()
        extension.record_sightings()

    def set_default_tag(self, tag: int) -> None:
        old, self._default_tag = self._default_tag, tag
        # First, so that each waiting thread's time so far goes to the old one.
        extension.relabel(old, tag)
        extension.set_default_tag(tag)

    def enter_block(self, code: CodeType, label: object) -> None:
        extension.label_own_frame()

    def begin_thread(self) -> None:
        self._roles[quiet.thread_ident()] = threads.current_role()
        extension.take_role()

    def end_thread(self) -> None:
        self._roles.pop(quiet.thread_ident(), None)

    def switch_greenlet(self, origin: Any, target: Any) -> None:
        owner, track = self._greenlets.pop(id(target), (None, None))
        known = owner is not None and owner() is target
        left = extension.switch_track(track if known else None, origin.gr_frame, target.parent is origin)
        if left is not None:
            self._greenlets[id(origin)] = (ref(origin), left)

    def tick(self) -> None:
        extension.record_sightings()

    def checkpoint(self) -> None:
        extension.record_sightings()
        extension.record_tasks()
        now = quiet.now()
        taken = extension.checkpoint([])
        recorder.save_functions(taken)
        recorder.save_stacks(taken, now, by_line=True)
        self._tell_of_shortages()

    def finish(self) -> None:
        self.stop()
        self.checkpoint()

    def _tell_of_shortages(self) -> None:
        texts = (
            f"The limit of {self._max_stacks:,} distinct stacks was reached. The time of further stacks goes to the "
            "last caller that fitted.",
            f"The limit of {extension.MOST_FUNCTIONS:,} distinct functions, or of {extension.MOST_WITHOUT_A_FILE:,} "
            "compiled from strings, was reached. Later ones are timed together, as (other functions).",
            "The process ran out of memory, so some samples are missing.",
        )
        for topic, text, is_short in zip(("cap", "functions", "memory"), texts, extension.shortages(), strict=True):
            if is_short and topic not in self._told:
                self._told.add(topic)
                journal.note(topic, text)


def create(settings: Settings) -> Engine:
    if not extension.can_sample(labels.variable):
        raise Unavailable(
            f"`tbprof sample` cannot follow the GIL of {native.this_python()}: it needs 64-bit Linux, and a Python "
            "that is linked to the C library dynamically. Use `tbprof wall`, or `tbprof sample --pid`."
        )
    return SampleEngine(settings)
