"""Opens and closes the blocks of tbprof.profile(), and the tests of the pytest plugin.

A block uses the session that is running. If there is none, it starts one that writes no file, and that stops again
when no block is open.
"""

from __future__ import annotations

from contextlib import suppress
from types import CodeType
from typing import Any

from tbprof.agent import labels, session
from tbprof.agent.engines.engine import Settings
from tbprof.agent.process import usage
from tbprof.agent.work import excerpts, routes, unit
from tbprof.agent.work.blocks import Block
from tbprof.agent.work.excerpts import Record
from tbprof.agent.work.unit import Unit
from tbprof.recording import clock
from tbprof.recording.writer import UNIT_TIME

_CUT_SHORT = "The recording that this block was a part of ended first, so the rest of the block is missing."


class Visit:
    """One run of a block. Make it under PROFILER, and then call `begin` and `end` outside that."""

    def __init__(self, kind: str, name: str, settings: Settings | None) -> None:
        """With no `settings`, it is only a unit of the running session, and has no figures of its own."""
        self.name = name
        self.has_ended = False
        self.records: list[Record] = []  # once it has ended, if the session's engine can tell its work from others'
        self._unit: Unit | None = None
        with session.switching:
            running = self._session = session.running or (None if settings is None else session.start(settings))
            if running is None:
                return
            running.visits += 1
        self.mode: dict[str, Any] = running.settings.get("mode", {})
        self._cpu = usage.cpu_time()
        if not (running.is_recording and running.settings["labels"]):
            return
        try:
            if settings is not None and UNIT_TIME in running.engine.knows:
                self._unit = Block(routes.of_block(kind, name))
            elif unit.current() is None:
                self._unit = Unit(routes.of_block(kind, name), routes.FINAL)
        except BaseException:  # such as Ctrl-C
            _release(running)
            raise

    @property
    def is_running_here(self) -> bool:
        return unit.current() is self._unit

    def begin(self, code: CodeType | None) -> None:
        """`code` is that of the function with the `with` statement, whose own time from here on is the block's."""
        if self._session is not None and self._unit is not None:
            self._entry = self._unit.enter()
            if code is not None:
                self._session.engine.enter_block(code, self._unit.account)

    def end(self, error: BaseException | None) -> None:
        running, ended, self._session, self._unit, self.has_ended = self._session, self._unit, None, None, True
        if running is None:
            return
        if ended is not None:
            self._leave()
        label, token = labels.explicit_tag(), labels.enter(labels.PROFILER)
        try:
            if ended is not None:
                self._finish(running, ended, label, 0 if error is None else unit.outcome(error))
        finally:
            _release(running)
            labels.leave(token)

    @labels.untraced_method
    def _leave(self) -> None:
        # A generator or a fixture can end its block in another context. There the label ends with its account.
        with suppress(ValueError):
            unit.leave(self._entry)
        del self._entry

    def _finish(self, running: session.Session, ended: Unit, label: object, flags: int) -> None:
        was_cut_short = not ended.in_flight
        ended.finish_now(flags)
        end = {"how": "block", "time": clock.monotonic_ns(), "cpu": usage.cpu_time() - self._cpu}
        running.engine.leave_block(ended.account, label)
        if isinstance(ended, Block):
            ended.let_go_of_units()
            self.records = running.after_checkpoint(ended.close)
            if was_cut_short:
                self.records.append(("note", {"topic": "missing", "text": _CUT_SHORT}))
            self.records.append(("end", {**end, "memory": usage.peak_memory()}))


def _release(running: session.Session) -> None:
    with session.switching:
        running.visits -= 1
        if running is session.running and not running.visits and not running.settings["recording"]:
            running.stop()
            labels.forget({*excerpts.forget(), *routes.forget_blocks()})
