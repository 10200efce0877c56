"""`tbprof lines`: hits and wall time for each line of a few functions."""

from __future__ import annotations

import os
import sys
from _thread import get_ident
from collections.abc import Iterator
from types import FrameType

from tbprof.agent import journal
from tbprof.agent.engines.engine import Engine, Settings
from tbprof.agent.engines.lines.listings import LineUnderWay, Listings
from tbprof.agent.engines.lines.picks import Pick, Picker
from tbprof.agent.engines.lines.tracer import LineTracer


def _frames_from(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


class LinesEngine(Engine):
    def __init__(self, settings: Settings) -> None:
        self._tracer = LineTracer(settings["line_profiler"])
        self._listings = Listings(self._tracer)
        picks = [Pick(*pick) for pick in settings["picks"]]
        outcomes = os.path.join(settings["recording"], settings["outcomes"])
        self._picker = Picker(self._listings, picks, settings["guessed"], outcomes)
        self._told_of_hook = False

    def prepare(self) -> None:
        """Before the session begins to run import hooks, which may already have functions to time."""
        self._tracer.start()
        self._picker.install()

    def stop(self) -> None:
        self._tracer.stop()
        self._picker.stop()

    def restart_in_child(self) -> None:
        self._tracer.forget_lines_under_way()
        self._listings.start_from_here()
        self._told_of_hook = False

    def begin_thread(self) -> None:
        self._tracer.hooks.begin_thread()

    def checkpoint(self) -> None:
        self._save([])

    def _lines_under_way(self) -> list[LineUnderWay]:
        """A line that never ends, such as the one that serves, must not pass for one that never ran."""
        lines, untimed = [], set()
        for ident, innermost in sys._current_frames().items():
            timed_here = set()
            for frame in _frames_from(innermost):
                code, listing = frame.f_code, self._tracer.listing_of(frame.f_code)
                name = self._listings.name_of(listing)
                if listing is None or name is None or not frame.f_lineno or not self._tracer.is_line_profilers(code):
                    continue
                # line_profiler tells only the asking thread when a line began, and only for a function's latest call.
                if ident != get_ident() or listing in timed_here:
                    lines.append(LineUnderWay(listing, frame.f_lineno, 0))
                    untimed.add(f"line {frame.f_lineno} of {name}")
                elif (time := self._tracer.time_under_way(code)) is not None:
                    lines.append(LineUnderWay(listing, frame.f_lineno, time))
                    timed_here.add(listing)
        for place in sorted(untimed):
            journal.note(
                "unfinished", f"At the end, {place} was still running. That last hit is counted without its time."
            )
        return lines

    def _save(self, under_way: list[LineUnderWay]) -> None:
        self._listings.write(under_way)
        if self._tracer.hooks.were_taken and not self._told_of_hook:
            self._told_of_hook = True
            journal.note(
                "trace hook",
                "Another tool, such as coverage.py or a debugger, took the trace hook. Lines that ran meanwhile "
                "are missing. Turn it off, or use Python 3.12 or later.",
            )

    def finish(self) -> None:
        self._tracer.stop_counting()
        self._save(self._lines_under_way())
        self._tracer.stop()
        self._picker.report_modules()


def create(settings: Settings) -> Engine:
    engine = LinesEngine(settings)
    engine.prepare()
    return engine
