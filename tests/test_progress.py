"""A slow report says what it is doing, and its first screen does not wait for the files."""

import os
import pty
import sys

from support import eventually, profile_program

from tbprof import report, runner, terminal
from tbprof.cli.pager import Screen
from tbprof.commands.record import conclude
from tbprof.render.summary import View, summary


def test_a_quick_job_says_nothing(capfd):
    with terminal.Progress("reading"):
        pass
    assert capfd.readouterr() == ("", "")


def test_a_log_gets_one_line_for_each_stage(capfd, monkeypatch):
    monkeypatch.setattr(terminal, "_PATIENCE", 0)
    told = []
    with terminal.Progress("reading") as progress:
        for stage in ("reading", "writing"):
            progress.stage = stage
            eventually(lambda stage=stage: told.append(capfd.readouterr().err) or f"{stage}\n" in "".join(told))
    assert "".join(told) == "tbprof: reading\ntbprof: writing\n"


def test_a_terminals_line_is_erased_before_a_message_and_at_the_end(monkeypatch):
    monkeypatch.setattr(terminal, "_PATIENCE", 0)
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "w") as stderr:
        monkeypatch.setattr(sys, "stderr", stderr)
        shown = b""
        with terminal.Progress("reading"):
            while not shown.endswith(b" s)"):
                shown += screen.read(100)
            terminal.say("done")
        os.write(theirs, b"$")
        while not shown.endswith(b"$"):
            shown += screen.read(100)
    assert shown.startswith(b"\r\x1b[Ktbprof: reading (")
    assert [line.rpartition(b"\r\x1b[K")[2] for line in shown.split(b"\r\n")] == [b"tbprof: done", b"$"]


def test_the_first_screen_of_a_slow_report_comes_before_the_files_and_only_once(tmp_path, capfd, monkeypatch):
    run = profile_program("both", tmp_path, "import time\ndef wait(): time.sleep(0.1)\nwait()")
    before_the_files = []
    monkeypatch.setattr(terminal, "_PATIENCE", 0)
    monkeypatch.setattr(report, "write_files", lambda *_: before_the_files.append(capfd.readouterr().out))
    result = conclude(runner.Outcome(run.recording, 0), tmp_path)
    whole = summary(result.analysis, View())
    Screen(no_pager=True).show(whole, result.printed)
    assert "What is slow" in before_the_files[0]
    assert before_the_files[0] + capfd.readouterr().out == whole
