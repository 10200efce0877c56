"""Which two recordings a bare `diff` takes."""

import shutil

import pytest
from support import ROOT

from tbprof.analysis.select import Selection
from tbprof.commands.diff import diff_runs


@pytest.mark.parametrize(
    "modes, clock, chosen",
    [
        ("wall lines wall", None, "0-wall 2-wall"),
        ("wall wall wall lines", None, "1-wall 2-wall"),
        ("wall cpu wall", None, "0-wall 2-wall"),
        ("wall wall cpu", None, "0-wall 1-wall"),
        ("wall wall both", None, "1-wall 2-both"),
        ("cpu wall both", "cpu", "0-cpu 2-both"),
        ("wall empty wall", None, "0-wall 2-wall"),
    ],
)
def test_the_newest_two_that_can_be_compared(tmp_path, capsys, modes, clock, chosen):
    names = [f"{number}-{mode}" for number, mode in enumerate(modes.split())]
    for name, mode in zip(names, modes.split(), strict=True):
        lacking = shutil.ignore_patterns("[0-9]*") if mode == "empty" else None
        source = ROOT / "tests/data/format-1" / mode.replace("empty", "wall")
        shutil.copytree(source, tmp_path / ".tbprof" / name, ignore=lacking)
    diff = diff_runs([], tmp_path, clock, Selection())
    assert [side.profile.source.rpartition("/")[2] for side in (diff.old, diff.new)] == chosen.split()
    passed = [name for name in names if name > chosen[:2] + "~" and name not in chosen]
    assert capsys.readouterr().err.rpartition(":")[2].split() == passed
