"""`tbprof wall` and `tbprof cpu` without the C extension: yappi on its own hook and its own clock."""

from __future__ import annotations

from typing import Any

from tbprof.agent import journal, labels
from tbprof.agent.engines.calibration import cost_of_a_call
from tbprof.agent.engines.engine import HOOK_TAKEN, Engine
from tbprof.agent.engines.functions import CO_ASYNC
from tbprof.agent.engines.yappi.bare_contexts import Contexts
from tbprof.agent.engines.yappi.bare_rows import FOLLOWS_COROUTINES, Rows


def _probe() -> None:
    """Called as a thread ends. If yappi counted fewer calls than were made, something took the thread's hook."""


class BareYappiEngine(Engine):
    def __init__(self, yappi: Any, clock: str, labelled: bool, warning: str) -> None:
        self._warning = warning
        self._labelled = labelled
        self._contexts = Contexts(yappi, clock)
        self._clock = clock
        self._probes = 0
        self._call_overhead = 0

    def start(self) -> None:
        self.set_default_tag(labels.default_tag())
        self._call_overhead = cost_of_a_call(self._contexts.start)

    def stop(self) -> None:
        self._contexts.stop()

    def restart_in_child(self) -> None:
        self._probes = 0
        self._contexts.restart()

    def set_default_tag(self, tag: int) -> None:
        if self._labelled:
            self._contexts.set_default_tag(tag)

    def begin_thread(self) -> None:
        self._contexts.adopt_thread()

    def end_thread(self) -> None:
        _probe()
        if self._contexts.running:
            self._probes += 1

    def switch_greenlet(self, origin: Any, target: Any) -> None:
        self._contexts.switch_greenlet(origin, target)

    def finish(self) -> None:
        raw, unit = self._contexts.read()
        rows = Rows(raw, self._contexts.roles)
        if self._clock == "cpu":
            rows.credit_unfinished_calls()
        if rows.count_suspended_coroutines() and self._clock == "wall" and FOLLOWS_COROUTINES:
            journal.note(
                "suspended",
                "yappi times a coroutine when it ends, so those still waiting at exit are counted but have no time. "
                "`tbprof both` times them.",
            )
        rows.write(self._clock, unit)
        journal.add("correction", corrected=False, per_call=self._call_overhead)
        journal.note("raw", self._warning)
        self._note_limits(raw)

    def _note_limits(self, raw: list[tuple[Any, ...]]) -> None:
        probed = sum(row[3] for row in raw if row[-1] is _probe.__code__)
        rivals = any(
            row[0] in ("setprofile", "setstatprofile") and row[5] and row[12] != labels.PROFILER for row in raw
        )
        if probed < self._probes or rivals:
            journal.note("hook", HOOK_TAKEN)
        coroutines = any(getattr(row[-1], "co_flags", 0) & CO_ASYNC for row in raw if not row[5])
        if coroutines and not FOLLOWS_COROUTINES:
            journal.add("coroutines_untimed")
