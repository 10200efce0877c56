"""`pytest --tbprof`: records all the tests, on xdist's workers too, and ends with the first screen."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import pytest

from tbprof.agent.boot import late
from tbprof.block.profiler import mode_named
from tbprof.errors import UserError
from tbprof.modes.mode import run_record
from tbprof.recording import clock, store
from tbprof.recording.clock_watch import ClockWatch, read_clock
from tbprof.recording.masking import commands
from tbprof.recording.writer import RUN_FILE, Writer

_OPTION = "--tbprof"
_KEY = "tbprof_recording"  # in what xdist tells a worker


class WholeRun:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._mode = mode_named("both")
        self._recording: str = getattr(config, "workerinput", {}).get(_KEY, "")
        self._log: Writer | None = None  # only the process that the user started has one
        self._session: Any = None

    def pytest_sessionstart(self) -> None:
        if hasattr(self._config, "workerinput") or self._config.getoption("collectonly"):
            return
        try:
            if late.agent().running_session() is not None:  # tbprof launched this, and will report
                return
            folder = store.create(self._config.invocation_params.dir, self._mode.name)
        except (ImportError, UserError) as error:
            raise pytest.UsageError(f"{_OPTION}: {str(error).partition(' Give another folder')[0]}") from None
        command = ["pytest", *(str(word) for word in self._config.invocation_params.args if word != _OPTION)]
        again = commands.mask_own_arguments(["--", *command])
        self._recording, self._log = str(folder), Writer(str(folder / RUN_FILE))
        self._log.add(
            "run", **run_record(self._mode.as_fields(), commands.describe(command), children=True), again=again
        )
        ClockWatch(self._log).note(read_clock())
        self._log.flush()

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_KEY] = self._recording

    def pytest_collection_finish(self) -> None:
        """Collecting is not recorded: it is mostly pytest's own work, which tracing would slow the most."""
        if self._recording and self._session is None:
            settings = {"recording": self._recording, "children": True, "labels": True, "serving": False}
            self._session = late.agent().start({**self._mode.agent_settings, **settings})

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        if self._session is not None:
            self._session.stop()
        if self._log is not None:
            self._log.add("ended", time=clock.monotonic_ns(), status=0, stopped=False)
            self._log.flush()

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._log is None:
            return
        from tbprof import report
        from tbprof.analysis.profile_analysis import Analysis
        from tbprof.render.first_screen import first_screen
        from tbprof.render.style import Style

        terminalreporter.section("tbprof")
        try:
            with report.collector_paused():
                analysis = Analysis(report.load_runs([Path(self._recording)], Path()))
                lines = first_screen(analysis, Style())[0] if analysis.profile.units else ["No test ran."]
        except UserError as error:
            lines = [str(error)]
        if not any(line.startswith("Next: ") for line in lines):
            lines.append(f"Next: tbprof report {os.path.basename(self._recording)}")
        for line in lines:
            terminalreporter.write_line(line)
