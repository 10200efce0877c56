"""`tbprof both`: drives the C tracer, and saves its tree as the server runs."""

from __future__ import annotations

import sys
from _thread import LockType, allocate_lock
from _weakref import ref
from functools import partial
from types import CodeType
from typing import Any

from tbprof.agent import accounts, journal, labels, native, quiet, threads
from tbprof.agent.engines import functions, recorder
from tbprof.agent.engines.calibration import Calibration
from tbprof.agent.engines.engine import Engine, Settings
from tbprof.agent.engines.recorder import Checkpoint
from tbprof.agent.engines.tracer.hooks import hooks_for
from tbprof.recording.writer import CALL_COUNTS, GIL_WAITS, IS_COROUTINE, PROCESS, STATEMENTS, UNIT_TIME

SAMPLE_NANOSECONDS = 250_000
_HEAVY_BACKLOG = 10_000  # new stacks or rows, which hold the GIL for some 40 ms as they are saved
_CATCH_UP_SECONDS = 5  # bounded, as a finalizer on the heartbeat thread could need a lock that the main thread holds

_HOOK_TAKEN = (
    "Another profiler took the profile hook in at least one thread. Calls made there meanwhile are missing, and those "
    "running then are timed wrongly. Turn the other profiler off."
)
_UNSETTLED = (
    "The cost of tracing could not be measured steadily, so the times of small calls are rough. The machine kept "
    "interrupting tbprof's start-up: run again when it is quieter, or use `tbprof sample`."
)
_NO_GIL_WAITS = (
    "Waits for the GIL could not be measured with this Python on this system. They count as ordinary waiting, and no "
    "finding can name the thread that held the GIL."
)

# With builtins, and without. Later sessions use the first one's, as it is in units of the processor's pace.
_calibrations: dict[bool, Calibration] = {}


class TracerEngine(Engine):
    knows = frozenset({PROCESS, UNIT_TIME, STATEMENTS, GIL_WAITS, CALL_COUNTS})
    starts_late = True
    yappi_clock: str | None = None  # set where yappi counts the calls, which leaves the tree with samples

    def __init__(self, tracer: Any, settings: Settings) -> None:
        self._tracer = tracer
        self._max_stacks: int = settings["max_stacks"]
        self._corrects: bool = not settings["raw"]
        self._builtins: bool = settings["builtins"]
        self._hooks = hooks_for(tracer, self._builtins)
        self._greenlets: dict[int, tuple[ref[Any], object]] = {}
        # Behind partial, so that the hooks do not hear of them while they change the stack.
        self._enter_block, self._leave_block = partial(tracer.enter_block), partial(tracer.leave_block)

    def _start_tracer(self, *, calibrating: bool) -> None:
        self._tracer.start(
            **recorder.settings(self._max_stacks),
            find_role=threads.current_role,
            sample_interval=SAMPLE_NANOSECONDS,
            corrects=self._corrects,
            yappi_clock=None if calibrating else self.yappi_clock,
            this_thread_only=calibrating,
        )

    def _calibrate(self) -> None:
        self._start_tracer(calibrating=True)
        if sys.version_info < (3, 11):
            for code, name in functions.named_code():
                self._tracer.name_code(code, name)
        _calibrations[self._builtins] = Calibration(self._tracer, self._hooks.attach)

    def start(self) -> None:
        tracer = self._tracer
        if self._builtins not in _calibrations:
            self._calibrate()
        _calibrations[self._builtins].apply()
        self._cost_left_in = 0 if self._corrects else tracer.cost_of_a_call()
        if not self._corrects:
            tracer.forget_costs()
        self._default_tag = labels.default_tag()
        tracer.set_default_tag(self._default_tag)
        self._start_tracer(calibrating=False)
        if not tracer.watch_gil():
            self.knows -= {GIL_WAITS}
        accounts.keep_with(tracer)
        self._begin_file()
        self._hooks.attach()

    def stop(self) -> None:
        self._tracer.stop()
        self._hooks.detach()

    def restart_in_child(self) -> None:
        self._tracer.reset()
        self._begin_file()

    def release(self) -> None:
        self._greenlets.clear()
        self._tracer.forget()

    def _begin_file(self) -> None:
        self._saved_stacks = self._tracer.count_stacks()
        self._catching_up: LockType | None = None
        self._saw_coroutine = self._hook_taken = False
        self._told: set[str] = set()
        per_call = self._cost_left_in or self._tracer.cost_of_a_call()
        journal.add("correction", corrected=self._corrects, per_call=per_call)
        if self._corrects and not _calibrations[self._builtins].settled:
            journal.note("calibration", _UNSETTLED)
        if GIL_WAITS not in self.knows:
            journal.note("gil", _NO_GIL_WAITS)

    def set_default_tag(self, tag: int) -> None:
        old, self._default_tag = self._default_tag, tag
        self._tracer.set_default_tag(tag)
        self._tracer.relabel(old, tag)

    def enter_block(self, code: CodeType, label: object) -> None:
        self._enter_block(code, label)

    def leave_block(self, account: object, label: object) -> None:
        self._leave_block(account, label)

    def begin_thread(self) -> None:
        self._hooks.attach_thread()

    def end_thread(self) -> None:
        if self._hooks.thread_lost_hook():
            self._hook_taken = True

    def switch_greenlet(self, origin: Any, target: Any) -> None:
        owner, stack = self._greenlets.pop(id(target), (None, None))
        known = owner is not None and owner() is target
        left = self._tracer.swap_stack(stack if known else None, target.parent is origin)
        if not origin.dead:
            self._greenlets[id(origin)] = (ref(origin), left)

    def tick(self) -> None:
        self._tracer.claim_thread()
        self._hook_taken |= self._hooks.retake_lost()
        if self._catching_up:
            try:
                self._save([])
                journal.flush()
            finally:
                self._let_start_up_go_on()

    def checkpoint(self) -> None:
        self._save([])

    def catch_up(self) -> None:
        backlog = self._tracer.count_stacks() - self._saved_stacks + self._tracer.count_unsaved_rows()
        if not threads.on_main_thread() or backlog < _HEAVY_BACKLOG:
            return
        # The heartbeat does the saving. On this thread, a Ctrl-C could cut it off halfway.
        waiter = allocate_lock()
        waiter.acquire()
        self._catching_up = waiter
        if self._tracer.count_stacks():  # or else the profile has ended meanwhile, and nobody will come
            waiter.acquire(timeout=_CATCH_UP_SECONDS)

    def _let_start_up_go_on(self) -> None:
        waiter, self._catching_up = self._catching_up, None
        if waiter:
            waiter.release()

    def finish(self) -> None:
        self._hook_taken |= self._hooks.retake_lost()
        self.stop()
        self._let_start_up_go_on()
        self._save([])
        if self._saw_coroutine:
            self._save(functions.suspended_frames())

    def _add_calls(self, taken: Checkpoint) -> None:
        """For an engine whose counts are not in the tree."""

    def _save(self, suspended: list[Any]) -> None:
        stacks = self._tracer.count_stacks()
        now = quiet.now()
        taken: Checkpoint = self._tracer.checkpoint(suspended)
        if taken["functions"]:
            journal.add("functions", rows=taken["functions"])
            self._saw_coroutine |= any(flags & IS_COROUTINE for *_, flags in taken["functions"])
        self._add_calls(taken)
        recorder.save_stacks(taken, now)
        self._saved_stacks = stacks
        self._tell_of_shortages()

    def _tell_of_shortages(self) -> None:
        is_full, out_of_functions, out_of_memory = self._tracer.shortages()
        if is_full and self.yappi_clock:
            self._tell_once(
                "cap",
                f"The limit of {self._max_stacks:,} distinct stacks was reached. The tables lack the time that "
                "coroutines awaited on further stacks. `tbprof both --max-stacks` can keep more.",
            )
        elif is_full:
            self._tell_once(
                "cap",
                f"The limit of {self._max_stacks:,} distinct stacks was reached (--max-stacks). Calls on further "
                "stacks are counted, without their callers, and their time goes to the last caller that fitted.",
            )
        if out_of_functions:
            self._tell_once(
                "functions",
                f"The limit of {self._tracer.MOST_FUNCTIONS:,} distinct functions, or of "
                f"{self._tracer.MOST_WITHOUT_A_FILE:,} compiled from strings, was reached. Later ones are counted and "
                "timed together, as (other functions).",
            )
        if self._hook_taken:
            self._tell_once("hook", _HOOK_TAKEN)
        if out_of_memory:
            self._tell_once("memory", "The process ran out of memory, so some calls are missing or lack their callers.")

    def _tell_once(self, topic: str, text: str) -> None:
        if topic not in self._told:
            self._told.add(topic)
            journal.note(topic, text)


def create(settings: Settings) -> Engine:
    return TracerEngine(native.extension, settings)
