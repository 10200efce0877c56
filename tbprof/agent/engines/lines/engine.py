"""`tbprof lines`: hits and wall time for each line of a few functions."""

from __future__ import annotations

import os

from tbprof.agent import journal
from tbprof.agent.engines.engine import Engine, Settings
from tbprof.agent.engines.lines.calibration import start_and_calibrate
from tbprof.agent.engines.lines.listings import Listings
from tbprof.agent.engines.lines.picks import Pick, Picker
from tbprof.agent.engines.lines.timer import LineTimer


class LinesEngine(Engine):
    def __init__(self, settings: Settings) -> None:
        self._timer = LineTimer()
        self._listings = Listings(self._timer)
        picks = [Pick(*pick) for pick in settings["picks"]]
        outcomes = os.path.join(settings["recording"], settings["outcomes"])
        self._picker = Picker(self._listings, picks, settings["guessed"], outcomes)
        self._told_of_hook = False

    def prepare(self) -> None:
        """Before the session begins to run import hooks, which may already have functions to time."""
        start_and_calibrate(self._timer)
        self._picker.install()

    def stop(self) -> None:
        self._timer.stop()
        self._picker.stop()

    def restart_in_child(self) -> None:
        self._timer.forget_lines_under_way()
        self._listings.start_from_here()
        self._told_of_hook = False

    def begin_thread(self) -> None:
        self._timer.hooks.begin_thread()

    def checkpoint(self) -> None:
        self._save()

    def _save(self) -> None:
        if self._timer.hooks.were_taken:
            self._timer.forget_lines_under_way()  # they may have ended unseen
            self._tell_of_hook()
        self._listings.write()

    def _tell_of_hook(self) -> None:
        if not self._told_of_hook:
            self._told_of_hook = True
            journal.note(
                "trace hook",
                "Another tool, such as coverage.py or a debugger, took the trace hook. Lines that ran meanwhile "
                "are missing. Turn it off, or use Python 3.12 or later.",
            )

    def finish(self) -> None:
        self._save()
        self._timer.stop()
        self._picker.report_modules()


def create(settings: Settings) -> Engine:
    engine = LinesEngine(settings)
    engine.prepare()
    return engine
